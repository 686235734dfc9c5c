"""From a trajectory to a lag, a support, a predictor and a verdict."""

import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tdjunta._objects import checks
from tdjunta.trajectories._infer.copies import choose_beside_copies
from tdjunta.trajectories._infer.lags import Log, Pairs
from tdjunta.trajectories._infer.result import Fit
from tdjunta.trajectories._infer.steps import Indices, Labels, Marks, is_real, patterns
from tdjunta.trajectories._infer.verdict import report
from tdjunta.trajectories._read.arguments import as_trajectory
from tdjunta.trajectories._read.table import Trajectory


def fit(
    x: Any,
    y: ArrayLike | str | None = None,
    *,
    names: Iterable[str] | None = None,
    holdout: float = 0.2,
    seed: int = 0,
    lag: float | Literal["auto"] = "auto",
    times: ArrayLike | str | None = None,
) -> Fit:
    """Find the columns on which the labels of a trajectory depend, and fit a predictor.

    Copies of the label are set aside. Tests on the terms of Phase I's gradient, and on the rows
    that these leave unexplained, then choose up to 12 columns. If they give no clear answer, small
    sets of columns are tried. The predictor is the mean label of each pattern, or its sign, and
    Algorithm 1's guess for a pattern that never came. The last rows are kept to measure it. The
    book's chapter "Your own data" says when to trust the result.

    A weak column can be missed with no warning. The result's ``missed_influence`` says how weak.

    Args:
        x: The states in time order, as ±1, with shape ``(rows, columns)``. Or a data frame of
            pandas, polars or pyarrow, which is read as a file would be. Or what ``read`` returns.
        y: Their labels, as ±1 or as real numbers. A few percent may be wrong. For a data frame
            it may be a column's name, and the default is the last Boolean column.
        names: The columns' names. Default: a data frame's own, or ``"x0"``, ``"x1"``, ...
        holdout: The share of the rows that is held out, in (0, 0.5].
        seed: Fixes the network's signs and biases. The support does not depend on it.
        lag: How long after a state its label comes: in the unit of ``times``, in seconds if they
            are dates, or in rows if there are none. ``"auto"`` searches for it.
        times: The time of each row. For a data frame it may be a column's name, and the default
            is the column or index that looks like a time.

    Warns:
        RuntimeWarning: If the result is not ``conclusive``, with the reasons.

    Example:
        >>> import tdjunta as tj
        >>> x = tj.LazyWalk(20, 0.9).sample(3000)
        >>> result = tj.fit(x, -x[:, 3] * x[:, 17])
        >>> result.support, result.terms, result.holdout_accuracy
        ((3, 17), {('x3', 'x17'): -1.0}, 1.0)
        >>> tj.fit(x[2:], x[:-2, 3] * x[:-2, 17]).lag
        2
    """
    data = as_trajectory(x, y, names, times)
    rows = len(data.y)
    split = rows - max(round(rows * checks.number("holdout", holdout, 0, 0.5, strict=True)), 1)
    seed = checks.integer("seed", seed, 0)
    given = _check_lag(lag, data)

    result = None
    is_newest_first = data.times is not None and np.sign(np.diff(data.times)).sum() < 0
    if is_newest_first and given != 0:
        backwards = {name: getattr(data, name)[::-1] for name in ("x", "y", "times")}
        notes = (*data.notes, "the rows are put in time order, so the latest are held out.")
        result = _answer(dataclasses.replace(data, notes=notes, **backwards), split, seed, given)
    if result is None or not result.lag:
        result = _answer(data, split, seed, given)
    if result.warnings:
        message = "\n- ".join(["the fit is inconclusive:", *result.warnings])
        warnings.warn(message, RuntimeWarning, 2)
    return result


def _check_lag(lag: object, data: Trajectory) -> float | None:
    if isinstance(lag, str):
        checks.choice("lag, if not a number,", lag, ["auto"])
        return None
    value = checks.number("lag", lag, 0)
    if data.times is None and not value.is_integer():
        raise ValueError(f"lag must be a whole number of rows, as there are no times, got {lag!r}")
    return value


def _answer(data: Trajectory, split: int, seed: int, lag: float | None) -> Fit:
    """Fit the first ``split`` rows, and again without any real labels that prove to be wild."""
    choice = choose_beside_copies(Log(data.x, data.y, data.times, split), lag)
    if is_real(data.y):
        pairs = Pairs(choice.pairs.log, choice.pairs.lag, slice(None))
        wild, medians = _outliers(patterns(pairs.columns(choice.support)), pairs.y)
        if wild.any() and not wild[pairs.state_rows >= split].all():
            rows, y = pairs.label_rows[wild], data.y.copy()
            y[rows] = medians[wild]  # the search for delays and copies needs a label in every row
            log = Log(data.x, y, data.times, split)
            log.skipped[rows] = True
            choice = choose_beside_copies(log, lag)
    return report(data, choice, seed)


def _outliers(pattern: Indices, y: Labels) -> tuple[Marks, Labels]:
    """The real labels that lie wildly far from their pattern's median, and those medians."""
    sizes = np.bincount(pattern)
    middle = (np.cumsum(sizes) - sizes + (sizes - 1) // 2)[pattern]
    medians = y[np.lexsort((y, pattern))][middle]
    distance = np.abs(y - medians)
    spread = np.ptp(np.quantile(y, [0.05, 0.95])) or np.ptp(medians)
    noise = np.quantile(distance, 0.95)
    usual = max(8 * noise, min(20 * noise, 1.001 * spread) or 1.001 * spread)
    return (distance > usual) & (usual > 0), medians
