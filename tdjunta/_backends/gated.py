"""Exact SGD on a gated network, at a cost for each step that does not grow with the dimension.

Write ``u`` for a gate and ``z`` for its memory times its input. While the gate is shut, a step with
the residual ``e`` multiplies ``(u, z)`` by ``[[1, gate_lr e], [memory_lr e, 1 - decay]]``, the same
matrix for every coordinate. So the kernel leaves those pairs alone, and keeps the product ``m`` of
the matrices. It also keeps the sums of ``u²``, ``u z`` and ``z²``: the second is the pairs' share
of the output. A flip negates one ``z``. A *fold* multiplies ``m`` into the pairs.

A gate that could open before the next fold is *watched*, and updated on its own. The size
``sqrt(u² + z² gate_lr / memory_lr)`` bounds a gate, is unchanged by a flip, and grows in a step by
at most the factor ``1 + |e| sqrt(gate_lr memory_lr)``. ``reach`` bounds it for the unwatched gates.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tdjunta._backends.fused import _flips, compiler, simd
from tdjunta._backends.member import Block, Member
from tdjunta._objects.checks import Floats

U, Z, X, WATCHED = range(4)  # a coordinate's row of `cells`: a flip then misses the cache once
_AHEAD = 12  # flips between asking for a row and using it
_CONDITION = 1e4  # of m, at which to fold: dividing by m then loses four digits of sixteen


@compiler.inline
def _fold(cells: Any, watched: Any, m: Any, ratio: float) -> Any:
    """Returns the number of watched gates, the three sums over the others, and their reach."""
    count, uu, uz, zz, reach = 0, 0.0, 0.0, 0.0, 0.0
    for j in range(len(cells)):
        u, z = cells[j, U], cells[j, Z]
        if not cells[j, WATCHED]:
            u, z = m[0] * u + m[1] * z, m[2] * u + m[3] * z
        size = u * u + ratio * z * z
        cells[j, U], cells[j, Z], cells[j, WATCHED] = u, z, size > 0.25
        if cells[j, WATCHED]:
            watched[count] = j
            count += 1
        else:
            uu, uz, zz, reach = uu + u * u, uz + u * z, zz + z * z, max(reach, size)
    return count, uu, uz, zz, math.sqrt(reach)


@compiler.inline
def _watched_step(cells: Any, watched: Any, layer: Any, rates: Any, target: float) -> float:
    """Take a step on the watched gates and the ReLU layer, and return the residual."""
    (weight, bias, readout, offset, sums), (gate_lr, memory_lr, lr, decay) = layer, rates
    e, neurons = target - (offset[0] if len(offset) else 0.0), len(bias)
    for i in range(neurons):
        sums[i] = bias[i]
    for j in watched:
        e -= cells[j, U] * cells[j, Z]
        if abs(cells[j, U]) > 1:
            seen = min(abs(cells[j, U]) - 1, 1.0) * cells[j, X]
            for i in range(neurons):
                sums[i] += seen * weight[j, i]
    for i in range(neurons):
        e -= readout[i] * max(sums[i], 0.0)
    for i in range(neurons):  # from here on, `sums` holds the output's derivative in each
        slope = readout[i] if sums[i] > 0 else 0.0
        readout[i] += lr * e * max(sums[i], 0.0)
        bias[i] += lr * e * slope
        sums[i] = slope
    if neurons:
        offset[0] += lr * e
    for j in watched:
        u, z, x, pull = cells[j, U], cells[j, Z], cells[j, X], 0.0
        if 1 < abs(u) < 2:
            for i in range(neurons):
                pull += weight[j, i] * sums[i]
        if abs(u) > 1:
            push = lr * e * min(abs(u) - 1, 1.0) * x
            for i in range(neurons):
                weight[j, i] += push * sums[i]
        cells[j, U] = u + gate_lr * e * (z + math.copysign(1.0, u) * x * pull)
        cells[j, Z] = (1 - decay) * z + memory_lr * e * u
    return e


def _steps(cells: Any, watched: Any, layer: Any, rates: Any, data: Any, losses: Any) -> None:
    """Take ``len(losses)`` steps. Step ``t`` flips ``where[ends[t] : ends[t + 1]]``."""
    (where, ends, y, rows), (gate_lr, memory_lr, _, decay) = data, rates
    ratio, growth, keep = gate_lr / memory_lr, math.sqrt(gate_lr * memory_lr), 1 - decay
    m = identity = (1.0, 0.0, 0.0, 1.0)
    count, uu, uz, zz, reach = _fold(cells, watched, m, ratio)
    for t in range(len(losses)):
        det = m[0] * m[3] - m[1] * m[2]
        if reach >= 1 or m[0] ** 2 + m[3] ** 2 > _CONDITION * abs(det):
            count, uu, uz, zz, reach = _fold(cells, watched, m, ratio)
            m, det = identity, 1.0
        if ends[t] + _AHEAD < len(where):
            simd.prefetch(simd.doubles(rows, where[ends[t] + _AHEAD]), 0)
        for j in where[ends[t] : ends[t + 1]]:
            if j < 0:
                continue
            u, z, cells[j, X] = cells[j, U], cells[j, Z], -cells[j, X]
            if cells[j, WATCHED]:
                cells[j, Z] = -z
            else:  # add (0, -2 z) to the true pair, through the inverse of m
                u, z = m[0] * u + m[1] * z, m[2] * u + m[3] * z
                uz -= 2 * u * z
                cells[j, U] += 2 * z / det * m[1]
                cells[j, Z] -= 2 * z / det * m[0]
        e = _watched_step(cells, watched[:count], layer, rates, y[t + 1] - uz)
        a, b, losses[t] = gate_lr * e, memory_lr * e, e * e / 2
        m = m[0] + a * m[2], m[1] + a * m[3], b * m[0] + keep * m[2], b * m[1] + keep * m[3]
        uu, uz, zz = (
            uu + 2 * a * uz + a * a * zz,
            b * uu + (keep + a * b) * uz + a * keep * zz,
            b * b * uu + 2 * b * keep * uz + keep * keep * zz,
        )
        reach *= 1 + growth * abs(e)
    _fold(cells, watched, m, ratio)


class Gated:
    """The back end, for one member whose model is a ``GatedNetwork``."""

    def __init__(self, member: Member) -> None:
        s = member.settings
        self._u, self._v, bias, readout, weight, offset = (
            part.detach().numpy() for part in member.model.parameters()
        )
        self._layer = weight, bias, readout, offset, np.empty_like(bias)
        self._rates = s.gate_lr, s.memory_lr, s.lr, s.decay
        self.block = max(2**16, 2 * len(self._u))
        self._cells, self._watched = np.zeros((len(self._u), 4)), np.zeros(len(self._u), np.intp)
        self._run(self._watched[:0], self._watched[:0], np.zeros(1))  # no steps, but it compiles

    def _run(self, where: Any, ends: Any, y: Floats) -> Floats:
        state, losses = (self._cells, self._watched, self._layer, self._rates), np.empty(len(y) - 1)
        (rows,) = np.array([(self._cells.ctypes.data, self._cells.strides[0])], simd.MATRIX)
        compiler.call(_steps, *state, (where, ends, y, rows), losses)
        return losses

    def advance(self, blocks: Sequence[Block]) -> Floats:
        (block,), cells = blocks, self._cells
        start, where, ends = _flips(block.x)
        if not cells[0, X]:  # the first block
            cells[:, U], cells[:, Z], cells[:, X] = self._u, self._v * start, start
        return self._run(where, ends, block.y)[None]

    def sync(self, index: int) -> None:
        if self._cells[0, X]:
            self._u[:], self._v[:] = self._cells[:, U], self._cells[:, Z] * self._cells[:, X]

    def state(self, index: int = 0) -> dict[str, Any]:
        return {}
