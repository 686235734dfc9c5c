"""The reasons to distrust a fit, and the limit on what it missed."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import bdtrc, betaincinv, pdtrc

from tdjunta._objects.checks import Floats
from tdjunta.trajectories._infer.lags import Pairs
from tdjunta.trajectories._infer.stakes import ahead, beside, count_evidence
from tdjunta.trajectories._infer.steps import (
    LEVEL,
    Indices,
    Marks,
    Rule,
    Steps,
    count,
    is_real,
    means,
)
from tdjunta.trajectories._text import listing

FEW_FLIPS = 20  # about the least with which the sign test can confirm a column
_FEW_NOISY_FLIPS = 300  # about the least that show an influence of 1/16 through noise
_FLIPS_A_PATTERN = 3  # with fewer, a column that matters in one pattern may never show it
_MOST_ERRORS = 0.15  # more wrong predictions than this are not put down to noise
_STRIKING = math.log(1e4)  # the evidence of a count that chance does not explain
_WINDOWS = np.r_[0:32, 2 ** np.arange(5, 14)]  # their edges, in rows after a flip
_FLIPS = 5000  # of a column, after which errors are counted
_DELAYS = 4096  # the exact ones that are tried, in rows
_TIMED = 255  # the flips after which they are tried, so that a count fits a byte


def about_data(steps: Steps, rule: Rule, tried: int) -> Iterator[str]:
    """What is wrong with the rows, if a typical column has been ``tried`` at so many flips."""
    if not steps.moving:
        yield "no column ever flips in the training rows."
        return
    if np.ptp(steps.y) == 0:
        yield "the label never changes in the training rows."
    noisy = rule.tolerance > steps.y.std() if is_real(steps.y) else rule.squares > 0
    is_loose = noisy or not rule.size
    rates = np.array([len(flips) for flips in steps.flips]) / (len(steps.y) - 1)
    shuffled = (1 - steps.columns.mean(axis=1) ** 2) / 2
    # A clock flips more often than it would in shuffled rows, which is order too.
    disorder = np.sum(shuffled - np.abs(rates - shuffled))
    if is_loose and not steps.is_table and disorder > max(1, 0.8 * shuffled.sum()):
        yield (
            f"the rows look independent: {rates.sum():.1f} columns flip in a step, and shuffled "
            f"rows would give {shuffled.sum():.1f}. The method needs rows in time order that "
            "change little."
        )
    tried = len(steps.y) // 2 if steps.is_table else tried
    wanted = _FEW_NOISY_FLIPS if noisy and rule.size else FEW_FLIPS
    wanted = max(wanted, _FLIPS_A_PATTERN * len(rule.table))
    if tried < wanted and (is_loose or not steps.is_table):
        yield (
            f"too few rows: the usable flips of a typical column number {tried:,}. "
            f"With fewer than {wanted:,}, a relevant column is easily missed."
        )
    if unseen := len(rule.table) - rule.seen:
        yield (
            f"the training rows lack {unseen} of the support's {len(rule.table)} patterns. There "
            "the function is a guess, which affects every Fourier term."
        )


def about_errors(rule: Rule) -> Iterator[str]:
    """Whether what a support leaves unexplained looks like mere noise."""
    wrong, sizes = rule.wrong, np.bincount(rule.pattern)
    errors = np.bincount(rule.pattern, wrong).astype(int)
    if rule.errs_in_runs:
        yield (
            "the support looks incomplete: the labels that it leaves unexplained come in runs, as "
            "independent errors would not. Something else moves the label."
        )
    elif not is_real(rule.y) and bdtrc(errors - 1, sizes, _MOST_ERRORS).min() * rule.seen < LEVEL:
        yield (
            "the support looks incomplete: in one of its patterns, the label goes either way too "
            "often for noise. Something else may move it there."
        )
    moved = np.diff(rule.pattern) != 0
    for side in wrong[1:], wrong[:-1]:
        hits, all_hits = count(side & moved), count(side)
        gathered = hits * count(~moved) > 2 * (all_hits - hits) * count(moved)
        if gathered and count_evidence(hits, count(moved), all_hits, len(moved)) > _STRIKING:
            yield "the errors lie beside the support's flips: the lag may be wrong, or may vary."
            return


def about_changes(pairs: Pairs, changed: Marks, wrong: Marks) -> Iterator[str]:
    """Whether the label ``changed`` too often, for noise, in rows where no column did."""
    repeats = np.ones(len(wrong), bool)
    repeats[pairs.arrivals] = False
    alone = changed & repeats[1:]
    excess = count_evidence(count(wrong & repeats), count(repeats), count(wrong), len(wrong))
    # A wrong label changes back at once, and is no likelier in a row that repeats a state.
    is_noise = 2 * count(alone & ~beside(changed)) < count(alone) and excess < _STRIKING
    if count(alone) > max(count(changed) / (3 if is_noise else 20), 3):
        yield (
            f"{count(alone):,} of the label's {count(changed):,} changes come in rows where no "
            "column changed, and the answer explains none of those. The label may depend on the "
            "past, on time, or on something that is not logged."
        )


def about_echoes(pairs: Pairs, rule: Rule, wrong: Marks, names: Sequence[str]) -> Iterator[str]:
    """Whether errors tend to start some rows after a column flips, as a second lag would make."""
    starts, steps = wrong & ~np.r_[True, wrong[:-1]], pairs.steps
    if not starts.any():
        return
    # Noise may depend on the pattern, and on whether a row repeats the state before it.
    kinds = np.repeat(2 * rule.pattern, np.diff(np.r_[pairs.arrivals, len(wrong)]))
    kinds[pairs.arrivals] += 1
    rates = means(kinds, starts)[kinds]
    del kinds
    totals = np.zeros((2, len(wrong) + 1))
    for total, row in zip(totals, (starts, rates), strict=True):
        np.cumsum(row, out=total[1:])
    widths, which = np.unique(np.diff(_WINDOWS), return_inverse=True)
    coming = ahead(starts, _DELAYS)

    def is_excess(seen: Floats, expected: Floats, tries: int) -> bool:
        """Whether some count of errors is too large for noise, with ``tries`` for each column."""
        chance = pdtrc(np.maximum(seen - 1, 0), 1.5 * expected)[seen >= 3]
        return bool(chance.min(initial=1) * tries * len(steps.moving) < LEVEL)

    def is_timed(rows: Indices) -> bool:
        """Whether errors start at one exact delay after ``rows``, however long it is."""
        seen = coming[rows[:_TIMED]].sum(axis=0, dtype=np.uint8)
        expected = rates.take(rows[:_TIMED] + seen.argmax() + 1, mode="clip").sum()
        return is_excess(np.array([seen.max()], float), expected, _DELAYS)

    causes = []
    for j in steps.moving:
        flips = pairs.arrivals[steps.flips[j][:_FLIPS] + 1]
        edges = np.minimum(flips[:, None] + _WINDOWS, len(wrong))
        # An error that lies in the windows of several flips is still one error.
        overlap = np.searchsorted(flips, flips[:, None] + widths)
        overlap = 2 * (overlap - np.arange(len(flips))[:, None]).mean(axis=0) - 1
        seen, expected = np.diff(totals.take(edges, axis=1).sum(axis=1)) / overlap[which]
        if is_excess(seen, expected, len(_WINDOWS)) or is_timed(flips):
            causes.append(names[j])
    if causes:
        yield (
            f"the labels that are left unexplained tend to come with, or after, a flip of "
            f"{listing(causes)}. The label may depend on more than one moment."
        )
    elif is_timed(np.flatnonzero(starts)):
        yield "the labels that are left unexplained keep a beat. The label may depend on time."


def about_holdout(real: bool, error: float, baseline: float) -> Iterator[str]:
    """Whether the held-out ``error``, a share of wrong labels or a mean square, is large."""
    advice = "The support is incomplete, or the labels are very noisy."
    if error >= baseline:
        kind = "mean" if real else "majority"
        yield f"on the held-out rows, the predictor does no better than the {kind} baseline."
    elif real and 2 * error > baseline:
        yield f"the predictor leaves {error / baseline:.0%} of the held-out variance. {advice}"
    elif not real and error > _MOST_ERRORS:
        yield f"the predictor is wrong on {error:.0%} of the held-out rows. {advice}"


def most_rate(hits: int, trials: int) -> float:
    """The top of the 99% Clopper-Pearson interval for a rate, or 1 if that reaches 1/2.

    Noise only moves a rate towards 1/2. So a smaller one bounds the rate without noise too.
    """
    high = betaincinv(hits + 1, trials - hits, 1 - LEVEL / 2) if hits < trials else 1.0
    return float(high) if high < 0.5 else 1.0


def influence_bounds(steps: Steps, given: Sequence[int], tested: Sequence[int]) -> Iterator[float]:
    """For each of ``tested``, the most that it could matter beyond the ``given`` columns.

    Whatever the given columns do not explain at its flips is charged to it. So is each pattern in
    which it hardly varies, since the rows cannot show what it would do there.
    """
    rule, still = steps.rule(given), steps.still(given)
    sizes = np.bincount(rule.pattern)
    errors = rule.residuals if is_real(steps.y) else rule.wrong.view(np.int8)
    changed = np.abs(np.diff(errors)) > rule.tolerance
    for j in tested:
        flips = steps.flips[j]
        ones = np.bincount(rule.pattern, steps.columns[j] < 0)
        blind = np.minimum(ones, sizes - ones) < _FLIPS_A_PATTERN
        untested = blind[rule.pattern[flips]] | blind[rule.pattern[flips + 1]]
        rate = max(most_rate(count(changed[t]), len(t)) for t in (flips, flips[still[flips]]))
        if steps.is_table:  # so many pairs of rows differ only in j, and a change needs an error
            rate = most_rate(count(rule.wrong), len(steps.y) - 2 ** (len(steps.moving) - 1))
        yield min(rate + float(max(untested.mean(), sizes @ blind / sizes.sum())), 1.0)
