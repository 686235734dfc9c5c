"""A trajectory as the tests see it, and how well a set of its columns explains the labels."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, pdtrc

from tdjunta._objects.checks import Floats, Signs

LEVEL = 0.01  # of each test, shared equally among the columns
MAX_SUPPORT = 12  # Phase II solves for one unknown a pattern

Labels = NDArray[Any]  # int8 signs if they are Boolean, and float64 if they are real
Marks = NDArray[np.bool_]
Indices = NDArray[np.intp]


def count(marks: Marks) -> int:
    return int(np.count_nonzero(marks))


def is_real(y: Labels) -> bool:
    return y.dtype.kind == "f"


def without(support: Sequence[int], j: int) -> list[int]:
    return [i for i in support if i != j]


def patterns(columns: Signs) -> Indices:
    """The truth-table row of each sample. ``columns`` has shape ``(k, samples)``."""
    rows = np.zeros(columns.shape[1], np.uint32)
    for bit, column in enumerate(columns):
        rows += (column < 0) * np.uint32(1 << bit)
    return rows.astype(np.intp)


def means(pattern: Indices, values: NDArray[Any], size: int = 0) -> Floats:
    """The mean value of each pattern, or 0 for one that never came."""
    return np.bincount(pattern, values, size) / np.maximum(np.bincount(pattern, None, size), 1)


def log_choose(n: Indices | int, k: Indices | int) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


class Rule:
    """The best function of some ``columns``, of shape ``(k, rows)``, and what it leaves over."""

    def __init__(self, columns: Signs, y: Labels) -> None:
        self.size, self.y, self.pattern = len(columns), y, patterns(columns)
        self.seen = count(np.bincount(self.pattern) > 0)
        self.table = means(self.pattern, y, 2**self.size)
        residuals = y - self.table[self.pattern]
        if is_real(y):
            residuals[np.abs(residuals) <= 1e-11 * np.abs(y).max()] = 0  # rounding
            self.residuals = residuals  # Boolean labels do without them, to save memory
        self.squares, self.high = float(residuals @ residuals), residuals > 0
        # How far a real label must move, if noise is not to explain it.
        self.tolerance = 4 * math.sqrt(self.squares / len(y)) if is_real(y) else 0.0

    @cached_property
    def wrong(self) -> Marks:
        """Whether each label is in its pattern's minority or, if real, is far from the mean."""
        if is_real(self.y):
            return np.abs(self.residuals) > self.tolerance / 2
        return (self.y > 0) != (self.table >= 0)[self.pattern]

    @property
    def error(self) -> float:
        """The share of wrong labels or, if they are real, the mean squared residual."""
        return (self.squares if is_real(self.y) else count(self.wrong)) / len(self.y)

    @cached_property
    def misfit(self) -> float:
        """The nats that describe the errors, each given the one before.

        So a long run of errors is one event, and a slow column earns little by matching it.
        """
        if is_real(self.y):
            kept = max(float(self.residuals[1:] @ self.residuals[:-1]), 0) / (self.squares or 1)
            return len(self.y) / 2 * math.log(self.error * (1 - kept**2) + 1e-300)
        before, now = self.wrong[:-1], self.wrong[1:]
        in_runs = count(before & now) * len(now) > count(before) * count(now)
        parts = [now[before], now[~before]] if in_runs else [self.wrong]
        return sum(float(log_choose(len(p), count(p))) + math.log1p(count(p)) for p in parts)

    def length(self, choices: int, rows: int | None = None) -> float:
        """The nats that name the columns among ``choices``, label each pattern and list the errors.

        To compare rules on different rows, the errors may be scaled to a common number of ``rows``.
        """
        rows = rows or len(self.y)
        label = math.log(rows) / 2 if is_real(self.y) else math.log(2)
        columns = self.size * math.log(choices)
        return columns + self.seen * label + self.misfit * rows / len(self.y)

    @property
    def errs_in_runs(self) -> bool:
        """Whether one error follows another more often than independent errors would."""
        marks = self.high if is_real(self.y) else self.wrong
        still = np.diff(self.pattern) == 0
        pairs = count(marks[1:] & marks[:-1] & still)  # about Poisson, if they are independent
        expected = np.sum(means(self.pattern, marks)[self.pattern[1:][still]] ** 2)
        return bool(pairs and pdtrc(pairs - 1, expected) < LEVEL)


class Steps:
    """The ``rows`` of ``x``, held by column, with one label for each in ``y``.

    Every p-value is multiplied by the number of columns, and by the ``price`` of trying its lag.
    """

    def __init__(self, x: Signs, rows: Indices, y: Labels, price: float = 1) -> None:
        self.y, self.columns = y, x.T[:, rows[0] : rows[-1] + 1]  # a log of changes needs no copy
        if self.columns.shape[1] > len(rows) or not x.flags.f_contiguous:
            self.columns = np.empty((x.shape[1], len(rows)), np.int8)
            for start in range(0, len(rows), 4096):  # in pieces that fit the cache
                self.columns[:, start : start + 4096] = x[rows[start : start + 4096]].T
        self.flips = [np.flatnonzero(c[1:] != c[:-1]).astype(np.int32) for c in self.columns]
        self.moving = [j for j, steps in enumerate(self.flips) if len(steps)]
        self.threshold = math.log(max(len(self.moving), 1) * price / LEVEL)  # of a stake's log

    def still(self, given: Sequence[int]) -> Marks:
        """Whether each step leaves all of ``given`` as they are."""
        marks = np.ones(len(self.y) - 1, bool)
        for j in given:
            marks[self.flips[j]] = False
        return marks

    def rule(self, given: Sequence[int]) -> Rule:
        return Rule(self.columns[list(given)], self.y)

    def length(self, given: Sequence[int]) -> float:
        return self.rule(given).length(len(self.columns))

    def beats(self, ours: Rule, theirs: Rule) -> bool:
        """Whether ``ours`` fits better, by more than chance and its extra patterns explain."""
        return theirs.misfit - ours.misfit > self.threshold + 3 + max(ours.seen - theirs.seen, 0)

    @cached_property
    def is_table(self) -> bool:
        """Whether the rows list most states and none twice. Their order then says nothing."""
        if not 2 ** len(self.moving) <= 2 * len(self.y) <= 2 ** (len(self.moving) + 1):
            return False
        return self.rule(self.moving).seen == len(self.y) > 8
