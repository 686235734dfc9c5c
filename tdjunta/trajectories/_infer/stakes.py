"""Three tests of whether a column matters, *given* some others.

Two look at the terms ``Δy Δx_j`` of Phase I's gradient, on the steps where no given column flips.

- The count test asks whether the column's terms are non-zero more often than those of the other
  steps. It can start on a parity. But a column that is busy when labels are noisy fools it.
- The sign test asks whether the terms agree in sign within each pattern of the given columns.
- The shuffle test asks whether, within a pattern, the column goes with the higher labels. It
  compares rows, and needs no column to flip alone.

A score ``s`` stands for the p-value ``exp(-s)``: roughly for the counts, so they only propose, and
as a bound for the other two. The book's chapter "Your own data" has the proofs.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import xlogy

from tdjunta._objects.checks import Floats, Signs
from tdjunta.trajectories._infer.steps import (
    Indices,
    Marks,
    Rule,
    Steps,
    count,
    is_real,
    log_choose,
    patterns,
    without,
)

_SHARES = 0.25 ** np.arange(4)  # guesses at the share of patterns in which a column matters
# What a stake is multiplied by at a positive, a zero and a negative term. None gains on average if
# the two signs have one chance q: up to 1/4 for Boolean labels, and up to 1/2 for real ones.
_BETS = np.array([[3.7, 0.125, 0.05], [1.9, 1.0, 0.1], [1.4, 1.0, 0.6]])
_REAL_BETS = np.array([[1.9, 1.0, 0.1], [1.5, 1.0, 0.5], [1.2, 1.0, 0.8]])
_JUMPS = (0.5, 0.9, 0.99)  # the quantiles past which a real label's change is counted


class Score(NamedTuple):
    """One column's record, on the steps where no given column flips."""

    flips: int
    changes: int  # of the label, at those flips
    by_count: float
    by_sign: float

    @property
    def best(self) -> float:
        return max(self.by_count, self.by_sign)


def _pooled(gains: Floats) -> Floats:
    """The log of a unit stake, if a share of it is bet in each pattern (the last axis)."""
    with np.errstate(divide="ignore"):
        stakes = np.logaddexp(np.log(1 - _SHARES), np.log(_SHARES) + gains[..., None]).sum(axis=-2)
    return np.logaddexp.reduce(stakes, axis=-1) - math.log(len(_SHARES))


def sign_evidence(counts: Indices, bets: Floats = _BETS) -> float:
    """The log of the mean stake, given each pattern's positive, zero and negative terms."""
    gains = np.logaddexp(np.log(bets) @ counts.T, np.log(bets) @ counts[:, ::-1].T) - math.log(2)
    return float(np.logaddexp.reduce(_pooled(gains)) - math.log(len(bets)))


def count_evidence(hits: int, trials: int, all_hits: int, all_trials: int) -> float:
    """The log-likelihood ratio for ``hits / trials`` being above the rate of the other trials."""

    def fitted(k: int, n: int) -> float:
        return float(xlogy(k, k) + xlogy(n - k, n - k) - xlogy(n, n))

    if hits * all_trials <= all_hits * trials:
        return 0.0
    apart = fitted(hits, trials) + fitted(all_hits - hits, all_trials - trials)
    return apart - fitted(all_hits, all_trials)


def beside(marks: Marks) -> Marks:
    """Whether the step before, or the step after, is marked."""
    padded = np.concatenate([[False], marks, [False]])
    return padded[:-2] | padded[2:]


def ahead(marks: Marks, reach: int) -> Marks:
    """A row for each step, which holds the marks of the next ``reach`` steps."""
    return sliding_window_view(np.pad(marks[1:], (0, reach)), reach)


def _tallies(moves: Floats, still: Marks) -> list[tuple[Marks, Marks]]:
    """The count test's trials, and the hits among them, in each of its ways of counting."""
    if is_real(moves):  # noise moves a real label at every step, so only its jumps are counted
        cuts = np.quantile(np.abs(moves[still]), _JUMPS) if still.any() else [0]
        return [(still, still & (np.abs(moves) > cut)) for cut in cuts]
    # A wrong label changes back at once. So changes that last are counted too, and away from
    # the flips of the given columns, they stand out from far less noise.
    changed, calm = moves != 0, still & ~beside(~still)
    return [(still, still & changed), (calm, calm & changed & ~beside(changed))]


def scores(steps: Steps, tested: Iterable[int], given: Sequence[int]) -> dict[int, Score]:
    """The count test and the sign test for each of ``tested``, which are not among ``given``."""
    still, pattern = steps.still(given), patterns(steps.columns[list(given)])
    moves, bets = np.diff(steps.y), _REAL_BETS if is_real(steps.y) else _BETS
    tallies = _tallies(moves, still)
    totals = [(count(hits), count(trials)) for trials, hits in tallies]
    found = {}
    for j in tested:
        flips = steps.flips[j].astype(np.intp)
        usable = still[flips]
        t = flips[usable]
        own = [(count(hits[t]), count(trials[t])) for trials, hits in tallies]
        by_count = max(count_evidence(*a, *b) for a, b in zip(own, totals, strict=True))

        # Two flips in succession share a label, so their terms are tied: keep the even step.
        tied = np.concatenate([[False], np.diff(flips) == 1, [False]])
        kept = flips[usable & ((flips % 2 == 0) | ~(tied[:-1] | tied[1:]))]
        signs = np.sign(moves[kept]).astype(np.intp) * steps.columns[j, kept + 1]
        counts = np.bincount(3 * pattern[kept] + 1 - signs, minlength=3 << len(given))
        counts = counts.reshape(-1, 3)
        by_sign = sign_evidence(counts[counts.any(axis=1)], bets)
        found[j] = Score(len(t), count(moves[t] != 0), by_count, by_sign)
    return found


def inside(steps: Steps, support: Sequence[int]) -> dict[int, Score]:
    """The score of each column of ``support``, given the rest of it."""
    return {j: scores(steps, [j], without(support, j))[j] for j in support}


def shuffle_evidence(rule: Rule, columns: Signs) -> Floats:
    """The log of each column's stake in the shuffle test, given the columns of ``rule``."""
    cells = 2 * rule.pattern.astype(np.uint16) + rule.high
    sizes = np.bincount(cells, minlength=2 * len(rule.table)).reshape(-1, 2)
    mixed = sizes.min(axis=1) > 0  # any other pattern leaves the stake as it is
    if not mixed.any():
        return np.zeros(len(columns))
    rows = np.flatnonzero(mixed[rule.pattern])
    rows = rows[np.argsort(cells[rows], kind="stable")]
    starts = np.cumsum(sizes[mixed]) - sizes[mixed].ravel()
    low, high = sizes[mixed].T
    found = []
    for piece in np.array_split(columns, 1 + len(columns) * len(rows) // 2**20):
        ones = np.add.reduceat(piece.take(rows, axis=1) < 0, starts, axis=1, dtype=np.int32)
        a, b = ones[:, 0::2], ones[:, 1::2]
        log_chance = log_choose(low, a) + log_choose(high, b) - log_choose(low + high, a + b)
        outcomes = np.minimum(high, a + b) - np.maximum(0, a + b - low) + 1
        found.append(_pooled(-log_chance - np.log(outcomes)))
    return np.concatenate(found)


def by_shuffle(steps: Steps, j: int, given: Sequence[int]) -> float:
    """The evidence of ``j``, from the middle row of each stretch where it and ``given`` stay put.

    A long stretch is one event, and one coincidence can explain it.
    """
    edges = np.flatnonzero(np.r_[True, ~steps.still([*given, j]) | steps.is_table, True])
    rows = (edges[:-1] + edges[1:]) // 2
    columns = steps.columns[[j, *given]].take(rows, axis=1)
    return float(shuffle_evidence(Rule(columns[1:], steps.y[rows]), columns[:1])[0])
