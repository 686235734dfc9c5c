"""Choosing a lag and a support: of all that are proposed, the one that is briefest to describe."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tdjunta.trajectories._infer import doubts, search, small
from tdjunta.trajectories._infer.lags import Log, Pairs
from tdjunta.trajectories._infer.stakes import ahead, count_evidence
from tdjunta.trajectories._infer.steps import Rule, count, is_real, patterns

_WAIT = 2  # the nats by which each lag is less plausible than the next shorter one
_DECODED = 20  # the same for a rule at lag 0 that may only decode the label from its effects
_HERALD = 8  # the most steps by which a flip heralds a change of the label


@dataclass
class Choice:
    """A support at a lag, and what the search has to add."""

    pairs: Pairs
    support: list[int]
    is_small_rule: bool = False  # whether it was found by trying sets of columns
    others: list[list[int]] = field(default_factory=list)  # sets that do as well
    rival_lag: float | None = None  # another lag that does as well, with other columns
    copies: list[int] = field(default_factory=list)  # of the label; the support may hold some
    doubted: list[int] = field(default_factory=list)  # the copies that cast doubt on the answer

    @cached_property
    def error(self) -> float:
        return self.pairs.rule(self.support).error

    @cached_property
    def length(self) -> float:
        """That of its rule on every row, so that all lags are judged on the same labels."""
        return self.pairs.rule(self.support).length(self.pairs.log.x.shape[1], self.pairs.log.head)

    @cached_property
    def is_plain(self) -> bool:
        return search.is_plain(self.pairs.steps, self.support)

    @property
    def is_clear(self) -> bool:
        """Whether it is plain, and what it leaves unexplained looks like noise."""
        return self.is_plain and not any(doubts.about_errors(self.pairs.steps.rule(self.support)))

    @property
    def is_recoding(self) -> bool:
        """Whether it may only undo a function of the label, as ``b`` does in ``y XOR b``."""
        return not self.pairs.lag and search.is_recoding(self.pairs.steps, self.support)

    @cached_property
    def may_be_effects(self) -> bool:
        """Whether it is at lag 0, though the flips of some other column herald the label's."""
        if self.pairs.lag or len(self.support) < 2 or is_real(self.pairs.y):
            return False
        steps = self.pairs.steps
        changes = np.diff(steps.y) != 0
        coming = ahead(changes, _HERALD)
        heralds = (steps.flips[j] for j in steps.moving if j not in self.support)
        records = ((int(coming[flips].sum(axis=0).max()), len(flips)) for flips in heralds)
        total = count(changes), len(changes)
        return any(count_evidence(*one, *total) > steps.threshold for one in records)

    @property
    def explains(self) -> bool:
        """Whether it accounts for most of the label."""
        return 2 * self.error < self.pairs.rule([]).error and not self.is_recoding

    def fits_like(self, other: "Choice") -> bool:
        """Whether it errs no more than ``other``, but for a few rows, such as those of a reset."""
        row = other.error if is_real(self.pairs.y) else 1
        return self.error <= other.error + 3 * row / len(self.pairs.y)

    def foretells(self, j: int) -> bool:
        """Whether it predicts column ``j`` too, at the label's moment, as it would a register."""
        later = self.pairs.log.x[self.pairs.label_rows, j]
        ours, bare = (Rule(self.pairs.columns(one), later) for one in (self.support, []))
        return 10 * ours.error <= bare.error


def choose(log: Log, lag: float | None, banned: Collection[int]) -> Choice:
    """The best support with no ``banned`` column, at ``lag`` or at the lag that suits it."""
    allowed = [j for j in range(log.x.shape[1]) if j not in banned]
    best, rival_lag = _at_best_lag(log, log.prices if lag is None else {lag: 1.0}, allowed)
    pairs = best.pairs
    support, *others = search.settle(pairs.steps, allowed, best.support)
    if log.head < log.split:  # the other rows may show a weaker column
        pairs = Pairs(log, pairs.lag, slice(log.split), pairs.price)
        support = search.explain(pairs.steps, allowed, support)

    steps, rule = pairs.steps, pairs.steps.rule(support)
    others = [one for one in others if not {*one} <= {*support} and not {*one} > {*support}]
    others = sorted((one for one in others if not steps.beats(rule, steps.rule(one))), key=len)
    return Choice(pairs, support, best.is_small_rule, others, rival_lag)


def _at_best_lag(
    log: Log, prices: dict[float, float], allowed: list[int]
) -> tuple[Choice, float | None]:
    """The best choice in the head of the log, and any other lag that does as well."""
    tolls = {lag: math.log(price) + _WAIT * i for i, (lag, price) in enumerate(prices.items())}

    def cost(choice: Choice) -> float:
        return choice.length + tolls[choice.pairs.lag] if choice.support else math.inf

    tried = []
    for lag, price in prices.items():
        pairs = Pairs(log, lag, slice(log.head), price)
        tried.append(Choice(pairs, search.explain(pairs.steps, allowed)))
        if tried[-1].is_plain and not tried[-1].error and not tried[-1].may_be_effects:
            break
        pairs.forget()
    best = min(tried, key=cost)
    is_busy = sum(map(len, best.pairs.steps.flips)) > 1.5 * len(best.pairs.arrivals)
    if not is_real(log.y) and ((is_busy and best.error) or not best.is_clear):
        is_settled = best.is_plain and best.explains and not is_busy  # the flips showed the lag
        for pairs in [one.pairs for one in ([best] if is_settled else tried)]:
            if tolls[pairs.lag] < cost(best) and (support := _small_rule(pairs, allowed)):
                tried.append(Choice(pairs, support, is_small_rule=True))
                best = min(tried, key=cost)
            pairs.forget()

    if not best.pairs.lag and not best.is_plain:
        later = [one for one in tried if one.pairs.lag and cost(one) < cost(best) + _DECODED]
        if any(one.is_plain or (one.length < best.length and best.is_recoding) for one in later):
            best = min(later, key=cost)
    if best.may_be_effects:  # a label that was settled before its columns were is not their work
        later = [one for one in tried if one.pairs.lag and one.explains and one.is_clear]
        cause = min(later, key=cost, default=None)
        if cause and not any(map(cause.foretells, best.support)):
            return cause, 0
    for one in tried:  # of two stages of a pipeline, the nearer is the cause
        is_nearer = 0 < one.pairs.lag < best.pairs.lag and one.support not in ([], best.support)
        if is_nearer and len(one.support) <= len(best.support) and one.fits_like(best):
            best = one

    for one in tried:  # inputs that count are a function of their own past, so several lags can fit
        lag = one.pairs.lag
        fits = one.length < best.length + _WAIT if lag else one.fits_like(best)
        is_upstream = lag == best.pairs.lag or (best.is_plain and lag > best.pairs.lag)
        if fits and not is_upstream and one.support not in ([], best.support):
            return best, lag
    return best, None


def _small_rule(pairs: Pairs, allowed: list[int]) -> list[int]:
    """The columns of the briefest small rule, if it holds on the held-out rows too."""
    steps = pairs.steps
    support = search.prune(steps, small.smallest(steps, allowed))
    rule, later = steps.rule(support), Pairs(pairs.log, pairs.lag, slice(pairs.log.split, None))
    held_out_error = np.mean(rule.table[patterns(later.columns(support))] * later.y <= 0)
    if not support or held_out_error > 2 * rule.error + 0.1:
        return []
    grown = search.grow(steps, allowed, support)
    return grown if {*grown} > {*support} else support
