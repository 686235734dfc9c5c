"""The two phases of Algorithm 1. They see a trajectory only as blocks of ``(x, y)``.

A block is ``n + 1`` consecutive rows of ±1 with their labels, and stands for the ``n`` steps
between them. Its last row is the next block's first. Blocks may have any length: both phases
work through them in pieces, in float64, so their memory does not grow with the trajectory.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg.blas import daxpy, ddot, dscal
from torch import Tensor

from tdjunta._learning.data import Block, Feed
from tdjunta._learning.judge import Judge
from tdjunta._objects import seeds
from tdjunta._objects.checks import Floats, Signs
from tdjunta._objects.devices import pick_device
from tdjunta._objects.isolation import isolated
from tdjunta._objects.networks import mlp
from tdjunta._objects.progress import progress_bar
from tdjunta._objects.runs import Run, diverged
from tdjunta._settings import Settings

_BLOCK_BYTES = 2**20  # of the trajectory, held at once
_PIECE = 512  # rows whose hidden activations are held at once
_BIAS_MARGIN = 1.25  # the lowest point of the cube needs a bias above the weights' l1 norm
_TINY_PENALTY = 1e-13  # of the features' squared radius: just above float64's rounding


def run(f: Any, source: Any, s: Settings, progress: bool) -> Run:
    """Both phases, with the settings of :func:`tdjunta.layerwise`."""
    result = Run(s.config(f, source), {}, status="interrupted", backend="torch")
    try:
        with isolated(s.seed, s.has_code(f, source)):
            result.model, result.status = _train(f, source, s, progress, result), "finished"
    except KeyboardInterrupt as interruption:
        vars(interruption)["run"] = result
        raise
    return result


def _train(f: Any, source: Any, s: Settings, progress: bool, result: Run) -> torch.nn.Module:
    """The trained network. Its tests are entered in ``result`` as they are made."""
    feed, where = Feed(f, source, s.seed, s.label_noise), pick_device(s.device)
    judge, model = Judge(f, s), mlp(f.dim, [s.neurons]).to(where)
    start = s.phase1_steps * s.batch_size
    end, result.device = start + (s.phase2_steps or 1000 * f.dim), str(where)

    def blocks(steps: int) -> Iterable[Block]:
        for x, y in feed.pieces(steps, max(_BLOCK_BYTES // f.dim, 64)):
            yield x, y
            bar.update(len(y) - 1)

    def test(
        step: int, advice: str, biases: Any = 1 / s.neurons, output: Any = s.init_scale
    ) -> None:
        for part, value in zip(model.parameters(), (weights, biases, output, 0.0), strict=True):
            part.detach().copy_(torch.as_tensor(value))
        if not (all(w.isfinite().all() for w in model.parameters()) and judge.record(model, step)):
            result.status = "diverged"
            raise diverged(f"sample {step}", advice, result)
        result.history = judge.history

    with progress_bar(end, "sample", shown=progress, unit_scale=True, delay=2) as bar:
        rows = s.neurons if s.random_signs else 1  # without signs, all neurons get the same update
        weights = torch.zeros((rows, f.dim), dtype=torch.float64, device=where)
        test(0, f"smaller init_scale than {s.init_scale:g}")

        lr = s.phase1_lr or math.sqrt(2 * s.batch_size * f.dim) / s.init_scale
        signs = seeds.rng(s.seed, "signs") if s.random_signs else None
        rule = {"lr": lr, "init_scale": s.init_scale, "neurons": s.neurons, "alpha": s.alpha}
        for step in range(s.batch_size, start + 1, s.batch_size):
            weights = phase_one_step(weights, blocks(s.batch_size), **rule, signs=signs)
            if step == start or not torch.isfinite(weights.float()).all():
                test(step, f"phase1_lr below {lr:g}")

        # Phase II fits the layer as the float32 model holds it, rounding included.
        weights = weights.float().double().expand(s.neurons, -1)
        reach = s.bias_range or _BIAS_MARGIN * float(weights.abs().sum(dim=1).mean()) or 1
        biases = torch.tensor(reach * seeds.rng(s.seed, "init").uniform(-1, 1, s.neurons))
        biases = biases.float().to(weights)
        if not torch.isfinite(biases).all():
            raise ValueError(f"bias_range must fit in float32, got {reach:g}")
        solver, advice = _solver(Features(weights, biases), s)
        every = s.eval_every or end
        for step in range(start, end, every):
            steps = min(every, end - step)
            test(step + steps, advice, biases, solver.fit(blocks(steps)))
    return model


def _solver(features: "Features", s: Settings) -> tuple["RidgeSolver | SgdSolver", str]:
    """Phase II's solver with its defaults worked out, and what to try if it diverges."""
    # A bound on the activations' squared norm over the cube, which is attained if rows are equal.
    radius = float((features.weights.abs().sum(dim=1) + features.biases).relu().square().sum()) or 1
    decay = _TINY_PENALTY * radius if s.weight_decay is None else s.weight_decay
    if s.solver == "ridge":
        return RidgeSolver(features, weight_decay=decay), f"weight_decay above {decay:g}"
    lr = s.phase2_lr or 1 / (radius + decay)
    return SgdSolver(features, s.init_scale, lr, decay), f"phase2_lr below {lr:g}"


def phase_one_step(
    weights: Tensor,
    blocks: Iterable[Block],
    *,
    lr: float,
    init_scale: float,
    neurons: int,
    alpha: float = 1.0,
    signs: np.random.Generator | None = None,
) -> Tensor:
    """The first layer after one gradient step on the mean TD loss of ``blocks``.

    The output weights are all ``init_scale`` and the biases ``1 / neurons``. From zero weights
    and with ``alpha=1`` this is Eq. (7), and only the steps that change the label are read.

    Args:
        weights: Shape ``(neurons, dim)``, or ``(1, dim)`` for one row that all neurons share.
        signs: If given, each neuron weights each step by its own random sign, drawn from here.
            The neurons then differ, so ``weights`` needs a row for each.
    """
    layer = Features(weights, weights.new_full((len(weights),), 1 / neurons))
    output_weight = init_scale * neurons / len(weights)
    descent, batch_size = torch.zeros_like(weights), 0

    for x, y in blocks:
        batch_size += len(y) - 1
        if alpha == 1:  # a step counts only if it moves the label or the prediction
            read = x[:, layer.columns]
            moved = np.flatnonzero((y[1:] != y[:-1]) | (read[1:] != read[:-1]).any(axis=1))
        else:
            moved = np.arange(len(y) - 1)

        for start in range(0, len(moved), _PIECE):
            t = moved[start : start + _PIECE]
            before, after = layer(x[t]), layer(x[t + 1])
            change = _like(weights, y[t + 1]) - _like(weights, y[t])
            change -= output_weight * (after - before).sum(dim=1)
            residual = _like(weights, y[t + 1]) - output_weight * after.sum(dim=1)

            sign = weights.new_ones(())
            if signs is not None:
                sign = _like(weights, signs.random(after.shape) < 0.5) * 2 - 1
            was_on, is_on = sign * (before > 0), sign * (after > 0)

            # Differencing the rows first keeps a coordinate that did not move at exactly zero.
            descent += alpha * (change[:, None] * is_on).T @ _like(weights, x[t + 1] - x[t])
            if not torch.equal(was_on, is_on):
                descent += alpha * (change[:, None] * (is_on - was_on)).T @ _like(weights, x[t])
            if alpha < 1:
                descent += (1 - alpha) * (residual[:, None] * is_on).T @ _like(weights, x[t + 1])

    return weights + lr * init_scale / batch_size * descent


class Features:
    """A frozen first layer, ``x -> ReLU(weights @ x + biases)``, that skips its zero columns."""

    def __init__(self, weights: Tensor, biases: Tensor) -> None:
        self.columns = np.flatnonzero(weights.any(dim=0).cpu().numpy())
        self.weights = weights[:, self.columns]
        self.biases = biases

    def __call__(self, x: Signs) -> Tensor:
        return self.of_columns(x[:, self.columns])

    def of_columns(self, x: Signs) -> Tensor:
        """The activations, given only the coordinates in ``self.columns``."""
        return torch.addmm(self.biases, _like(self.biases, x), self.weights.T).relu_()


class SgdSolver:
    """Phase II as the paper has it: one SGD step on the output weights for each sample."""

    def __init__(
        self, features: Features, init_scale: float, lr: float, weight_decay: float
    ) -> None:
        self._features, self._lr, self._kept = features, lr, 1 - lr * weight_decay
        self._output = np.full(len(features.biases), init_scale)

    def fit(self, blocks: Iterable[Block]) -> Tensor:
        """Go on through ``blocks``, while the output weights are finite, and return them."""
        output = self._output
        for x, y in blocks:
            for start in range(1, len(y), _PIECE):
                rows = slice(start, start + _PIECE)
                for phi, label in zip(
                    self._features(x[rows]).cpu().numpy(), y[rows].tolist(), strict=True
                ):
                    step = self._lr * (label - ddot(phi, output))
                    daxpy(phi, dscal(self._kept, output), a=step)  # both in place
            if not np.isfinite(output).all():
                break
        return _like(self._features.biases, output)


class RidgeSolver:
    """Phase II solved exactly: the minimiser of the mean regularised loss on the samples so far.

    Samples that agree on the coordinates that the features read are pooled, so a first layer
    that found a support of size ``k`` leaves at most ``2^k`` rows. If the distinct rows come to
    outnumber the neurons, they are folded into the normal equations.
    """

    def __init__(self, features: Features, *, weight_decay: float) -> None:
        self._features, self._weight_decay = features, weight_decay
        self._samples = 0
        self._normal: Tensor | None = None  # the sums of Φ Φᵀ, then one more column for Φ y
        self._empty_pool()

    def fit(self, blocks: Iterable[Block]) -> Tensor:
        """Add ``blocks`` to the samples, and return the output weights."""
        for x, y in blocks:
            self._pool(x[1:], y[1:])
            if len(self._counts) > len(self._features.biases):
                self._fold_pool()

        penalty = self._weight_decay * self._samples
        if self._normal is None:
            phi, y_pooled = self._pooled_rows(slice(None))
            right, values, left = torch.linalg.svd(phi.T, full_matrices=False)
            resolved = values > values[0] * len(right) * torch.finfo(values.dtype).eps
            gains = torch.where(resolved, values / (values**2 + penalty), 0)
            return right @ (gains * (left @ y_pooled))

        normal = self._fold_pool()
        gram, moments = normal[:, :-1].clone(), normal[:, -1:]
        gram.diagonal().add_(penalty)
        factor, failed = torch.linalg.cholesky_ex(gram)
        if failed:  # the penalty is lost in rounding: take the least-norm solution
            return (torch.linalg.pinv(gram, hermitian=True) @ moments)[:, 0]
        return torch.cholesky_solve(moments, factor)[:, 0]

    def _empty_pool(self) -> None:
        self._rows = np.empty((0, len(self._features.columns)), np.int8)
        self._counts: NDArray[Any] = np.empty(0)
        self._label_sums: NDArray[Any] = np.empty(0)

    def _pool(self, x: Signs, y: Floats) -> None:
        rows = np.concatenate([self._rows, x[:, self._features.columns]])
        keys = np.packbits(np.column_stack([rows < 0, np.ones(len(rows), bool)]), axis=1)
        as_bytes = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}")[:, 0]  # never 0 of them
        _, first, group = np.unique(as_bytes, return_index=True, return_inverse=True)
        self._rows, self._samples = rows[first], self._samples + len(y)
        self._counts = np.bincount(group, np.concatenate([self._counts, np.ones(len(y))]))
        self._label_sums = np.bincount(group, np.concatenate([self._label_sums, y]))

    def _pooled_rows(self, chosen: slice) -> tuple[Tensor, Tensor]:
        """Features and mean labels of the pool, each times the square root of its count."""
        phi, roots = self._features.of_columns(self._rows[chosen]), np.sqrt(self._counts[chosen])
        return _like(phi, roots)[:, None] * phi, _like(phi, self._label_sums[chosen] / roots)

    def _fold_pool(self) -> Tensor:
        if self._normal is None:
            neurons = len(self._features.biases)
            self._normal = self._features.biases.new_zeros((neurons, neurons + 1))
        for start in range(0, len(self._counts), _PIECE):
            phi, y = self._pooled_rows(slice(start, start + _PIECE))
            self._normal.addmm_(phi.T, torch.column_stack([phi, y]))
        self._empty_pool()
        return self._normal


def _like(model: Tensor, array: NDArray[np.generic]) -> Tensor:
    """A copy of ``array`` with the type and device of ``model``."""
    return torch.tensor(array, device=model.device).to(model.dtype)
