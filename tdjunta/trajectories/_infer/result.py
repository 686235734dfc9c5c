"""What a fit found, and its two printed forms."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdjunta._objects.checks import Floats
from tdjunta.junta import Junta
from tdjunta.trajectories._read.arrays import frame_states, is_frame
from tdjunta.trajectories._read.times import UNITS
from tdjunta.trajectories._text import listing, plain, quoted

_TERMS = 16  # Fourier terms in a report
_ALTERNATIVES = 5  # in the printed report
_RUNNERS_UP = 3  # columns outside the support, in the printed report


@dataclass(frozen=True)
class Evidence:
    """The case for one column, from the training steps where no other column of the support flips.

    Attributes:
        column: Its name.
        flips: How often it flipped on those steps.
        changes: How often the label changed with it.
        p_value: That of ``test``, with the price of trying every column, and any lag but 0. It
            lies from 1e-300 to 1.
        influence_bound: The largest share of its flips that could change the true label, at about
            99% confidence. 1 means that nothing is ruled out.
        test: ``"sign"``, or ``"shuffle"`` for a column that only the shuffle test confirmed.

    Example:
        >>> import tdjunta as tj
        >>> x = tj.LazyWalk(20, 0.9).sample(3000)
        >>> [(e.flips, e.changes) for e in tj.fit(x, x[:, 1] * x[:, 2]).evidence[:3]]
        [(114, 0), (94, 94), (115, 115)]
    """

    column: str
    flips: int
    changes: int
    p_value: float
    influence_bound: float
    test: str = "sign"


@dataclass(frozen=True)
class Fit:
    """The result of :func:`tdjunta.fit`. Print it for a report.

    Attributes:
        function: The predictor, as a junta. Its values are ±1, unless the label is real.
        evidence: One entry for each column, in order.
        rows: The length of the trajectory.
        holdout_rows: The length of its last stretch, which selection and fitting did not see.
        holdout_accuracy: The predictor's accuracy there, or NaN if the label is real.
        baseline_accuracy: The accuracy there of the training rows' commoner label, or NaN.
        unexplained_changes: The training rows that changed the label and no column of the support.
        warnings: Each reason why the data do not support a full answer.
        notes: Remarks that cast no doubt on the answer.
        lag: How long after a state its label comes.
        lag_unit: ``"rows"``, a unit such as ``"s"``, or the name of a time with no known unit.
        alternatives: Other sets of columns, by name, that explain the rows as well. A copy of the
            label is one. There may be more.
        holdout_rmse: For a real label, the root mean squared error on the held-out rows.
        baseline_rmse: The same for the mean label of the training rows.
        tolerance: For a real label, the size up to which a change is put down to noise.
        copies: The columns that were set aside, since they nearly equal the label or its opposite,
            and change with it or after it.

    Example:
        >>> import tdjunta as tj
        >>> x = tj.LazyWalk(20, 0.9).sample(3000)
        >>> result = tj.fit(x, x[:, 3] * x[:, 17])
        >>> result.conclusive, result.support, result.support_names, result.terms
        (True, (3, 17), ('x3', 'x17'), {('x3', 'x17'): 1.0})
        >>> result.predict([[-1] * 20]), result.to_dict()["rows"], result.missed_influence < 0.1
        (array([1.]), 3000, True)
    """

    function: Junta
    evidence: tuple[Evidence, ...]
    rows: int
    holdout_rows: int
    holdout_accuracy: float
    baseline_accuracy: float
    unexplained_changes: int
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    lag: float = 0
    lag_unit: str = "rows"
    alternatives: tuple[tuple[str, ...], ...] = ()
    holdout_rmse: float | None = None
    baseline_rmse: float | None = None
    tolerance: float = 0.0
    copies: tuple[str, ...] = ()

    @property
    def support(self) -> tuple[int, ...]:
        """The indices of the confirmed columns, in increasing order."""
        return self.function.support

    @property
    def support_names(self) -> tuple[str, ...]:
        """The names of the confirmed columns."""
        return tuple(self.evidence[j].column for j in self.support)

    @property
    def conclusive(self) -> bool:
        """Whether there is no warning. A column up to ``missed_influence`` may still be missing."""
        return not self.warnings

    @property
    def missed_influence(self) -> float:
        """The largest ``influence_bound`` of a column that was left out; 0 if none was.

        A column with no usable flip makes it 1: look at ``evidence`` for the others.
        """
        return max((entry.influence_bound for entry in self._left_out()), default=0.0)

    @property
    def terms(self) -> dict[tuple[str, ...], float]:
        """The predictor's non-zero Fourier coefficients by their columns' names, largest first."""
        fourier, names = self.function.fourier, self.support_names
        masks = np.flatnonzero(np.abs(fourier) > 1e-11 * np.abs(fourier).max()).tolist()
        masks.sort(key=lambda mask: (-abs(fourier[mask]), mask.bit_count()))
        return {
            tuple(name for j, name in enumerate(names) if mask >> j & 1): float(fourier[mask])
            for mask in masks
        }

    def predict(self, x: ArrayLike) -> Floats:
        """The labels for rows of ±1 with all of the trajectory's columns, or for a data frame."""
        names = [entry.column for entry in self.evidence]
        if is_frame(x) and (found := frame_states(x, names)) is not None:
            x = found
        return self.function(x)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data, which ``tdjunta fit --json`` prints."""
        terms = self._largest_terms()
        fields = {name: value for name, value in vars(self).items() if name != "function"}
        data = {"support": self.support_names, "conclusive": self.conclusive, **fields}
        data["missed_influence"] = self.missed_influence
        data["terms"] = [{"columns": names, "coefficient": value} for names, value in terms]
        return dict(json.loads(json.dumps(data, default=asdict), parse_constant=lambda nan: None))

    def __str__(self) -> str:
        found = ", ".join(map(plain, self.support_names))
        if not found:
            verdict = "No answer: the data confirm no column."
        else:
            verdict = f"Support: {found}" if self.conclusive else f"Inconclusive. Found: {found}"
        lines = [verdict, *self._answer_lines(), *(f"Warning: {text}" for text in self.warnings)]
        if self.conclusive:
            lines += self._limit_lines()
        if found:
            lines += ["", *self._evidence_lines(), "", *self._term_lines()]
        rows = f"on the last {self.holdout_rows:,} of {self.rows:,} rows"
        if self.holdout_rmse is None:
            score = f"{self.holdout_accuracy:.2%} (majority baseline {self.baseline_accuracy:.2%})"
            lines += ["", f"Accuracy {rows}: {score}"]
        else:
            score = f"{self.holdout_rmse:.3g} (mean baseline {self.baseline_rmse:.3g})"
            lines += ["", f"Root mean squared error {rows}: {score}"]
        lines.append(f"Label changes left unexplained: {self.unexplained_changes:,}")
        return "\n".join([*lines, *(f"Note: {text}" for text in self.notes)])

    def _left_out(self) -> list[Evidence]:
        return [entry for j, entry in enumerate(self.evidence) if j not in self.support]

    def _largest_terms(self) -> list[tuple[tuple[str, ...], float]]:
        """The first few terms, and then the first of each column that is in none of those."""
        shown, named = list[tuple[tuple[str, ...], float]](), set[str]()
        for names, value in self.terms.items():
            if len(shown) < _TERMS or not named.issuperset(names):
                shown.append((names, value))
                named.update(names)
        return shown

    def _answer_lines(self) -> list[str]:
        lines = [f"As good: {', '.join(map(plain, names))}" for names in self.alternatives]
        if len(lines) > _ALTERNATIVES:
            lines[_ALTERNATIVES:] = [f"As good: {len(lines) - _ALTERNATIVES} more, in the JSON"]
        if self.copies:
            lines.insert(0, f"Copies of the label, set aside: {listing(self.copies)}")
        unit = "row" if (self.lag, self.lag_unit) == (1, "rows") else self.lag_unit
        if unit not in ("row", "rows", *UNITS):
            unit = f"in the unit of {quoted(unit)}"
        return [f"Lag: {self.lag:.12g} {unit}", *lines] if self.lag else lines

    def _limit_lines(self) -> list[str]:
        left_out = self._left_out()
        blind = [entry.column for entry in left_out if entry.influence_bound == 1]
        lines = []
        if bounds := [entry.influence_bound for entry in left_out if entry.influence_bound < 1]:
            percent = math.ceil(10_000 * max(bounds)) / 100  # a bound is rounded up
            line = f"Could have missed: a column that changes the label at up to {percent:g}%"
            small = f", or that moves it by under {2 * self.tolerance:.2g}" * (self.tolerance > 0)
            lines.append(f"{line} of its flips{small}.")
        if blind:
            lines.append(f"Could have missed, however much they matter: {listing(blind)}.")
        return lines

    def _evidence_lines(self) -> list[str]:
        def line(entry: Evidence) -> str:
            numbers = f"{entry.flips:>9,} {entry.changes:>14,} {entry.p_value:>8.1g}"
            test = " (by the shuffle test)" if entry.test == "shuffle" else ""
            return f"{numbers}  {plain(entry.column)}{test}"

        others = [entry for entry in self._left_out() if entry.flips]
        others.sort(key=lambda entry: (entry.p_value, -entry.changes / entry.flips))
        return [
            "    flips  label changes  p-value  column",
            *(line(self.evidence[j]) for j in self.support),
            *(f"{line(entry)} (left out)" for entry in others[:_RUNNERS_UP]),
        ]

    def _term_lines(self) -> list[str]:
        terms, shown = self.terms.values(), self._largest_terms()
        weight = sum(value**2 for _, value in shown) / sum(value**2 for value in terms)
        form = "+9.4f" if self.holdout_rmse is None else "+11.4g"
        return [
            f"Largest Fourier terms ({len(shown)} of {len(terms)}, {weight:.0%} of the weight):",
            *(f"{v:{form}}  {' * '.join(map(plain, key)) or '(constant)'}" for key, v in shown),
        ]
