"""The report on a chosen support: its predictor, the evidence for each column, and the doubts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tdjunta._objects.checks import Floats
from tdjunta.junta import Junta
from tdjunta.trajectories._infer import doubts, network, search, stakes
from tdjunta.trajectories._infer.choice import Choice
from tdjunta.trajectories._infer.lags import Pairs
from tdjunta.trajectories._infer.result import Evidence, Fit
from tdjunta.trajectories._infer.steps import LEVEL, MAX_SUPPORT, Rule, count, is_real, patterns
from tdjunta.trajectories._read.table import Trajectory
from tdjunta.trajectories._text import listing, remarks

_NEAR_MISS = 0.2  # a column with a smaller p-value is at least named in a warning


def report(data: Trajectory, choice: Choice, seed: int) -> Fit:
    pairs, steps, support, names = choice.pairs, choice.pairs.steps, choice.support, data.names
    rule, real = steps.rule(support), is_real(data.y)
    table = network.learn(steps.columns[support].T, steps.y, seed)
    held_out = Pairs(pairs.log, pairs.lag, slice(pairs.log.split, None))
    constant = pairs.y.mean() if real else math.copysign(1, pairs.y.mean())
    error, baseline = (
        float(np.mean((guess - held_out.y) ** 2 if real else guess != held_out.y))
        for guess in (table[patterns(held_out.columns(support))], constant)
    )
    unexplained, gaps = _unexplained(choice, rule, table, names)
    flaws = [*doubts.about_errors(rule), *doubts.about_holdout(real, error, baseline)]
    gaps, flaws = (gaps, flaws) if support else ([], [])
    is_blind = bool(gaps or choice.doubted or not support or rule.errs_in_runs)
    evidence = _evidence(choice, names, is_blind)

    # A column that could stand in for the support is no suspect, unless the fit is flawed.
    stand_ins = {*choice.copies, *(j for other in choice.others for j in other)}
    left_out = [j for j in steps.moving if j not in support and j not in stand_ins]
    tried = int(np.median([evidence[j].flips for j in left_out or support] or [0]))
    warnings = [
        *_about_copies(choice, names),
        *gaps,
        *doubts.about_data(steps, rule, tried),
        *_about_rivals(choice, evidence, {*choice.copies} if flaws else stand_ins),
        *flaws,
    ]
    if len(wild := data.y[pairs.log.skipped]):
        warnings.append(
            f"labels that lie far from all others of their pattern are left out: {len(wild):,}, "
            f"such as {wild[0]:g}. If they are no marks for a missing value, something else "
            "moves the label."
        )

    aside = [j for j in choice.copies if j not in support]
    rows = pairs.label_rows[pairs.arrivals]  # a copy goes with the label, whatever the lag
    as_good = [[j] for j in aside if not steps.beats(rule, Rule(data.x[rows, j][None], steps.y))]
    alternatives = as_good + choice.others if support else []
    return Fit(
        function=Junta(table, support, len(names)),
        evidence=evidence,
        rows=len(data.y),
        holdout_rows=len(data.y) - pairs.log.split,
        holdout_accuracy=math.nan if real else 1 - error,
        baseline_accuracy=math.nan if real else 1 - baseline,
        unexplained_changes=unexplained,
        warnings=tuple(warnings),
        notes=(*data.notes, *_notes(choice, names, pairs.unpaired + held_out.unpaired)),
        lag=int(pairs.lag) if data.times is None else float(pairs.lag),
        lag_unit=data.time_unit,
        alternatives=tuple(tuple(names[j] for j in other) for other in alternatives),
        holdout_rmse=math.sqrt(error) if real else None,
        baseline_rmse=math.sqrt(baseline) if real else None,
        tolerance=rule.tolerance,
        copies=tuple(names[j] for j in aside),
    )


def _unexplained(
    choice: Choice, rule: Rule, table: Floats, names: Sequence[str]
) -> tuple[int, list[str]]:
    """The label's changes with no flip in the support, in every training row, and their doubts."""
    pairs, rounding = choice.pairs, 1e-11 * np.abs(choice.pairs.y).max()
    noise, pattern = rule.tolerance + rounding, patterns(pairs.columns(choice.support))
    distance = np.abs(table[pattern] - pairs.y)
    wrong = distance > min(noise, 6 * np.median(distance) + rounding)  # pulses raise no median
    jumps = np.abs(np.diff(pairs.y))
    unexplained = count((jumps > noise) & (np.diff(pattern) == 0))
    del pattern, distance  # a long log's memory peaks in what follows
    return unexplained, [
        *doubts.about_changes(pairs, jumps > 1.5 * noise, wrong),  # noise seldom goes so far
        *doubts.about_echoes(pairs, rule, wrong, names),
    ]


def _evidence(choice: Choice, names: Sequence[str], is_blind: bool) -> tuple[Evidence, ...]:
    """If the fit ``is_blind`` to some of what moves the label, then it rules nothing out."""
    steps, support = choice.pairs.steps, choice.support
    outside = [j for j in steps.moving if j not in support]
    evidence = [Evidence(name, 0, 0, 1.0, 1.0) for name in names]
    for given, tested in (support, outside), *((sorted({*support} - {j}), [j]) for j in support):
        scores = stakes.scores(steps, tested, given)
        for j, bound in zip(tested, doubts.influence_bounds(steps, given, tested), strict=True):
            flips, changes, _, stake = scores[j]
            test = "shuffle" if j in support and stake < steps.threshold else "sign"
            stake = stakes.by_shuffle(steps, j, given) if test == "shuffle" else stake
            p_value = max(math.exp(min(steps.threshold + math.log(LEVEL) - stake, 0)), 1e-300)
            bound = 1.0 if is_blind else bound
            evidence[j] = Evidence(names[j], flips, changes, p_value, bound, test)
    return tuple(evidence)


def _about_copies(choice: Choice, names: Sequence[str]) -> Iterator[str]:
    doubted = listing([names[j] for j in choice.doubted])
    if doubted and choice.explains and not {*choice.support} <= {*choice.doubted}:
        yield f"{doubted} may only copy the label, and not cause it."
    elif doubted:
        yield (
            f"only a copy of the label was found: {doubted}. A column that changes with the "
            "label, or after it, may be its effect."
        )
    if choice.is_recoding:
        yield "one column of the support only undoes another, which may be computed from the label."


def _about_rivals(choice: Choice, evidence: Sequence[Evidence], cleared: set[int]) -> Iterator[str]:
    """Whether a column that is not ``cleared`` has a claim, or another set of them, or a lag."""

    def named(columns: Sequence[int]) -> str:
        return listing([evidence[j].column for j in columns])

    steps, support = choice.pairs.steps, choice.support
    outside = [j for j in steps.moving if j not in support and j not in cleared]
    scores = stakes.scores(steps, outside, support)
    suspects = [j for j in outside if evidence[j].p_value < _NEAR_MISS]
    suspects += [j for j in outside if scores[j].by_count >= steps.threshold]
    if not steps.rule(support).errs_in_runs:  # any slow column would seem to fit those
        suspects += search.suspects(steps, support, outside, steps.threshold)
    if suspects:
        yield (
            f"the label seems to change with {named([*dict.fromkeys(suspects)])}, which the tests "
            "could not confirm. The rows may be too few, a relevant column may be missing, or "
            f"more than the limit of {MAX_SUPPORT} may matter."
        )
    elif not support:
        yield "no column changes the label more often than chance would."
    if unconfirmed := [j for j in support if evidence[j].p_value > LEVEL]:
        yield f"the rule fits, but no test confirms {named(unconfirmed)}."

    # A set that is computed from ours, or that only recodes it, is no other account of the label.
    rivals = [
        one
        for one in choice.others
        if not search.lies_behind(steps, support, one)
        and (len(one) <= len(support) or not search.is_recoding(steps, one))
    ]
    if rivals:
        ours = [j for j in support if any(j not in rival for rival in rivals)]
        theirs = sorted({j for rival in rivals for j in rival} - {*support})
        yield f"{named(ours)} cannot be told apart from {named(theirs)}, in these rows."
    if choice.rival_lag is not None:
        yield f"a lag of {choice.rival_lag:g} fits as well, with other columns."


def _notes(choice: Choice, names: Sequence[str], unpaired: int) -> Iterator[str]:
    pairs, steps, few = choice.pairs, choice.pairs.steps, doubts.FEW_FLIPS
    if choice.is_small_rule:
        yield (
            "the flips gave no clear answer, so small sets of columns were tried. The best is "
            f"wrong on {choice.error:.1%} of the training rows."
        )
    if steps.is_table:
        yield "no state comes twice, and most come once, so the rows are taken as a truth table."
    flips = {name: len(steps.flips[j]) for j, name in enumerate(names) if j not in choice.support}
    constant = [name for name in flips if not flips[name]]
    slow = [name for name in flips if 0 < flips[name] < few and not steps.is_table]
    repeats = len(pairs.y) - len(steps.y)
    yield from remarks(
        {
            "columns that never flip in the training rows cannot be judged": constant,
            f"columns that flip fewer than {few} times in the training rows cannot be judged": slow,
            "rows too near the end to have a label at this lag": unpaired,
            "training rows that repeat the state before them, and flip nothing": repeats,
        }
    )
