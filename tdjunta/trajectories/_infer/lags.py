"""A label that follows its inputs late: the delays to try, and each state with a later label."""

import math
from functools import cached_property

import numpy as np

from tdjunta._objects.checks import Floats, Signs
from tdjunta.trajectories._infer.steps import Indices, Labels, Rule, Steps, count, is_real

_HEAD = 40_000  # the changes of state in which lags and alternatives are sought
_REACH = 8  # a lag spans at most this many changes of the state, and this many exact ones are tried
_PRICE = 10  # lag 0 is tested as if alone, and the others share a further tenth of its level


class Log:
    """A trajectory in time. Where the times go back, a recording starts, and no lag spans that.

    Its first ``split`` rows are for training, and the first ``head`` of those for slow searches.
    The labels that are marked ``skipped`` are not used.
    """

    def __init__(self, x: Signs, y: Labels, times: Floats | None, split: int) -> None:
        self.x, self.y, self.split, self.skipped = x, y, split, np.zeros(len(y), bool)
        self.moved = np.r_[True, (x[1:] != x[:-1]).any(axis=1)]
        self.head = min(split, int(np.searchsorted(np.cumsum(self.moved), _HEAD, "right")))
        times = np.arange(float(len(y))) if times is None else times
        drops = np.maximum(-np.diff(times, prepend=times[0]), 0)
        # Each step back becomes a step forward. If there is none, a long log is spared the copy.
        self._times = times + 2 * np.cumsum(drops) if drops.any() else times
        self._last_rows = np.flatnonzero(np.r_[drops[1:], 1])  # of the recordings
        self._tick = 10.0 ** math.ceil(math.log10(8 * np.spacing(np.abs(self._times).max() or 1)))

    def later(self, lag: float, rows: slice) -> Indices:
        """For each of ``rows``, the row in force ``lag`` later, or -1 if the recording is over."""
        own = np.arange(*rows.indices(len(self.y)))
        if lag == 0:
            return own
        due, last = self._times[rows] + lag, self._last_rows[np.searchsorted(self._last_rows, own)]
        found = np.minimum(np.searchsorted(self._times, due + self._tick, "right") - 1, last)
        return np.where(due - self._tick > self._times[last], -1, found)

    @cached_property
    def prices(self) -> dict[float, float]:
        """The lags to try, the shortest first, each with the factor on its p-values."""
        guesses, parts = self._usual_delays(), (slice(self.head), slice(self.split, None))
        lags = [g for g in guesses if all(np.mean(self.later(g, p) < 0) <= 0.5 for p in parts)]
        return {0.0: 1.0} | dict.fromkeys(lags, _PRICE * len(guesses))

    def _usual_delays(self) -> list[float]:
        """The commonest delays from a change of the state to a change of the label."""
        moves, jumps = np.flatnonzero(self.moved), np.abs(np.diff(self.y[: self.head]))
        cut = np.quantile(jumps, 0.98) / 2 if is_real(self.y) and len(jumps) else 0
        changes = np.flatnonzero(jumps > cut) + 1
        causes = np.searchsorted(moves, changes)[:, None] - 1 - np.arange(_REACH)
        inside = causes[:, -1] >= 0
        if not inside.any():
            return []
        delays = self._times[changes[inside], None] - self._times[moves[causes[inside]]]
        ticks = np.round(delays / self._tick)
        values, counts = np.unique(ticks[ticks > 0], return_counts=True)
        usual = np.argsort(-counts, kind="stable")[:_REACH]
        found = values[usual[counts[usual] >= max(len(ticks) / 10, 2)]].tolist()
        if counts.max(initial=0) < 0.9 * len(ticks):  # it varies, so try to outwait it
            found += np.quantile(ticks[:, 0], [0.5, 0.9, 0.99], method="higher").tolist()
            found += np.quantile(ticks[:, 1:4], 0.9, axis=0, method="higher").tolist()
        return sorted({float(f"{value * self._tick:.12g}") for value in found if value > 0})


class Pairs:
    """The states in some ``rows`` of a log, each with the label that is in force ``lag`` later."""

    def __init__(self, log: Log, lag: float, rows: slice, price: float = 1) -> None:
        later = log.later(lag, rows)
        kept = np.flatnonzero((later >= 0) & ~log.skipped[later])
        if not len(kept):
            raise ValueError(f"lag must leave rows to train on and to hold out, got {lag:g}")
        self.log, self.lag, self.price, self.unpaired = log, lag, price, count(later < 0)
        self.state_rows, self.label_rows = np.array([kept, later[kept]], np.int32)
        self.state_rows += rows.start or 0
        self.y = log.y[self.label_rows]
        runs = np.cumsum(log.moved[rows])[kept]
        self.arrivals = np.flatnonzero(np.diff(runs, prepend=-1))  # the pairs with a new state

    @cached_property
    def steps(self) -> Steps:
        """A run of equal states counts once, since a wrong label is often repeated with it."""
        return Steps(self.log.x, self.state_rows[self.arrivals], self.y[self.arrivals], self.price)

    def forget(self) -> None:
        """Free the memory of ``steps``. It is made again if it is needed."""
        vars(self).pop("steps", None)

    def columns(self, support: list[int]) -> Signs:
        return self.log.x.T[support].take(self.state_rows, axis=1)

    def rule(self, support: list[int]) -> Rule:
        return Rule(self.columns(support), self.y)
