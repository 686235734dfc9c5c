"""Columns that only repeat the label. They predict it, and explain nothing."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tdjunta._objects.checks import Floats
from tdjunta.trajectories._infer.choice import Choice, choose
from tdjunta.trajectories._infer.lags import Log, Pairs
from tdjunta.trajectories._infer.stakes import inside
from tdjunta.trajectories._infer.steps import Labels, count, is_real, without

_REACH = 32  # the most rows by which a column is slid along the label
_ALIKE = 0.8  # the correlation that makes a copy
_NEAR = 0.6  # the same, if at most one cell in ten differs: noise weighs more on a rare label
_ROWS = 40_000
_FEW_CHANGES = 6  # with fewer, any slow column might match a label
_CHANCES = 6  # the searches in which a copy may prove to be an input


def _unit(rows: NDArray[Any]) -> Floats:
    """Each row with mean 0 and length 1, so that a product of two is their correlation."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None] + 1e-300
    return centred


def find_copies(log: Log, y: Labels) -> dict[int, float]:
    """The columns that nearly equal the label ``y`` or its opposite, with it or after it.

    Each column is slid along the label to where the two agree best. If it is ahead of the label
    there, as a register's input is, then it is no copy. A copy comes with its likeness, which is
    the size of its correlation with the label of its own row.
    """
    changes = log.moved | np.r_[True, np.diff(y) != 0]
    recent = np.convolve(changes, np.ones(_REACH))  # so that a long wait is cut short
    rows = np.flatnonzero(recent[: log.split])[:_ROWS]
    if count(np.diff(y[rows]) != 0) < _FEW_CHANGES:
        return {}
    reach = min(_REACH, len(rows) // 10 + 1)
    shifts = np.arange(-reach, reach + 1)  # a positive one pairs a state with a later label
    labels = sliding_window_view(y[rows], len(rows) - 2 * reach)
    rows, order = rows[reach : len(rows) - reach], np.argsort(np.abs(shifts), kind="stable")
    units, below = _unit(labels), np.arange(1, len(rows))
    found = {}
    for start in range(0, log.x.shape[1], 16):
        columns = log.x[rows, start : start + 16].T
        likeness = np.abs(_unit(columns) @ units.T).round(9)
        best = order[likeness[:, order].argmax(axis=1)]  # a tie goes to the least shift
        for i in np.flatnonzero((shifts[best] <= 0) & (likeness.max(axis=1) > 0.2)).tolist():
            label, alike = labels[best[i]], likeness[i, best[i]]
            if is_real(label):  # the column may say whether the label is past some level
                sums = np.cumsum(_unit(columns[[i]])[0, np.argsort(label, kind="stable")])[:-1]
                splits = np.abs(sums) / np.sqrt(below * below[::-1] / len(rows))
                alike = splits[np.diff(np.sort(label)) > 0].max()
            is_near = not is_real(label) and abs(np.mean(columns[i] * label)) >= 0.8
            if alike >= (_NEAR if is_near else _ALIKE):
                found[start + i] = float(likeness[i, reach])
    return found


def find_port(log: Log) -> dict[int, float]:
    """If the label is a whole number and each of its bits has a copy, then all those copies."""
    if not is_real(log.y) or (log.y % 1).any() or np.abs(log.y).max() > 2**53:
        return {}
    numbers, port, bits = log.y.astype(np.int64), dict[int, float](), 0
    for k in range(int(np.abs(numbers).max()).bit_length()):
        bit = (1 - 2 * (numbers >> k & 1)).astype(np.int8)
        if count(np.diff(bit[: log.head]) != 0) >= _FEW_CHANGES:
            if not (found := find_copies(log, bit)):
                return {}
            port, bits = port | found, bits + 1
    return port if len(port) >= bits else {}  # in 10 a + 5 b, a column would match two bits


def choose_beside_copies(log: Log, lag: float | None) -> Choice:
    """The best answer that does not rest on a copy of the label."""
    port = find_port(log)
    copies = find_copies(log, log.y) | port
    while _is_label(choice := choose(log, lag, copies)) and choice.explains:
        copies[choice.support[0]] = _ALIKE  # however noisy, it is the label under another name
    if copies and (choice.others or not choice.is_clear or not choice.explains):
        exact = [j for j in copies if copies[j] == 1 and not is_real(log.y)]
        choice = _with_copies(log, lag, copies, {*exact, *port}, choice)
    if port and not choice.explains and not lag:
        choice = choose(log, 0, [j for j in range(log.x.shape[1]) if j not in port])
    elif copies and not choice.explains and not lag:
        nearest = max(copies, key=copies.__getitem__)
        alone = Choice(Pairs(log, 0, slice(log.split)), [nearest])
        choice = alone if alone.is_plain else choice  # the label's one input, for all we know

    used = [j for j in choice.support if j in copies]
    if _is_label(choice) or not choice.explains or port.keys() & used:
        choice.doubted = sorted(copies)
    elif not _are_inputs(choice, copies):
        choice.doubted = used
    choice.copies = sorted(copies)
    choice.others = [one for one in choice.others if copies.keys() & one <= {*used}]
    return choice


def _is_label(choice: Choice) -> bool:
    return len(choice.support) == 1 and not choice.pairs.lag


def _are_inputs(choice: Choice, copies: Collection[int]) -> bool:
    """Whether the copies in a support behave as inputs of the label, and not as its effects.

    Effects flip together with each other and with the true inputs, and have faults of their own.
    """
    steps, support = choice.pairs.steps, choice.support
    only_copies = all(j in copies for j in support)
    if not choice.error and not only_copies:
        return True
    scores = inside(steps, support).values()
    changes = count((np.diff(steps.y) != 0) & ~steps.still(support))
    move_alone = sum(score.changes for score in scores) > changes * (0.9 if only_copies else 1 / 3)
    return move_alone and all(score.by_sign >= steps.threshold for score in scores)


def _with_copies(
    log: Log, lag: float | None, copies: dict[int, float], banned: set[int], apart: Choice
) -> Choice:
    """An answer in which a copy is an input, if it clearly beats the one ``apart`` from them.

    In ``a OR b``, the input ``a`` nearly equals the label if ``b`` is seldom on.
    """
    best = apart
    for _ in range(min(_CHANCES, len(copies) - len(banned))):
        choice = choose(log, lag, banned)
        if not (used := [j for j in choice.support if j in copies]):
            break
        # A lamp that shows whether a real label is high also tells a little about its noise.
        errors = {j: choice.pairs.rule(without(choice.support, j)).error for j in used}
        slight = [j for j in used if is_real(log.y) and errors[j] < 2 * choice.error]
        if choice.explains and not _is_label(choice) and not slight:
            if apart.explains and apart.fits_like(choice):
                is_nearer = choice.pairs.lag <= apart.pairs.lag
                is_better = is_nearer and choice.is_plain and not choice.error
            elif choice.pairs.lag and choice.error < apart.error:  # it foretells the label
                return choice
            else:
                is_better = 2 * choice.error <= apart.error or not apart.explains
            if is_better and _are_inputs(choice, copies):
                return choice
            best = best if best.explains else choice
        banned.add(max(slight or used, key=copies.__getitem__))
    return best
