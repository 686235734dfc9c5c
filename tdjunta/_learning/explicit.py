"""The explicit learner: note which flips change the label, then fill in the table."""

import warnings
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from tdjunta._learning.data import Block, Feed
from tdjunta._learning.judge import Judge
from tdjunta._objects import checks
from tdjunta._objects.checks import Floats, Signs
from tdjunta._objects.runs import Run
from tdjunta._settings import FLIP_PROBS, Settings
from tdjunta.junta import Junta
from tdjunta.walks import LazyWalk, Source

_BLOCK_BYTES = 2**18  # of the trajectory, held at once


def explicit(
    f: Junta,
    source: Source | None = None,
    *,
    steps: int | None = None,
    eval_every: int | None = None,
    test_size: int = 8192,
    seed: int = 0,
) -> Run:
    """Learn a junta with no network, from points and labels alone.

    A coordinate is marked when it flips alone and the label changes, so an irrelevant one never
    is. The prediction is the mean label of the samples that agree on the marked coordinates, or of
    all samples if none do. The trajectory is streamed twice, once for each task, and never stored.
    The arguments that are not listed are those of :func:`train`.

    Args:
        f: The target: a :class:`Junta`, and not recorded labels.
        source: Where the points come from. Default: ``LazyWalk(f.dim, 0.5)``.
        steps: The number of samples after the starting point. Default: ``1000 * f.dim``.

    Returns:
        A run whose model is a :class:`Junta` on the marked coordinates. Its history has
        ``"step"``, ``"test_accuracy"``, ``"test_mse"`` and ``"support_size"``; each entry is what a
        run stopped at that step would give.

    Warns:
        RuntimeWarning: If the label ever changed while no marked coordinate did. That takes a step
            that changes several coordinates, as independent samples do; such a step marks none.

    Example:
        >>> import tdjunta as tj
        >>> run = tj.explicit(tj.Junta([1, -1, -1, 1], support=(3, 17), dim=20), steps=1000)
        >>> run.model.support, run.model.table.tolist()
        ((3, 17), [1.0, -1.0, -1.0, 1.0])
    """
    s = Settings(explicit, locals())
    checks.instance("f", f, Junta)
    checks.integer("f.k, for a learner that fills in a table,", f.k, 0, 24)
    source = LazyWalk(f.dim, FLIP_PROBS["explicit"]) if source is None else source
    if not s.has_code(f, source):
        return _learn(f, source, s)
    from tdjunta._objects.isolation import isolated  # only a user's code needs torch

    with isolated(s.seed):
        return _learn(f, source, s)


def _learn(f: Junta, source: Source, s: Settings) -> Run:
    config, judge = s.config(f, source), Judge(f, s)
    first_pass, second_pass = Feed(f, source, s.seed), Feed(f, source, s.seed)
    end = s.steps or 1000 * f.dim
    every = s.eval_every or max(end // 100, 1)

    size = max(_BLOCK_BYTES // f.dim, 64)
    marked_at = _mark(first_pass.pieces(end, size))
    support = sorted(marked_at)
    table = np.zeros((2, 2 ** len(support)))  # for each pattern, its samples and their labels' sum

    def add(x: Signs, y: Floats) -> None:
        rows = (x[:, support] < 0) @ (1 << np.arange(len(support)))
        np.add.at(table[0], rows, 1.0)
        np.add.at(table[1], rows, y)

    add(*second_pass.take(0))
    unexplained = 0
    for done, step in pairwise([0, *range(0, end, every), end]):
        for x, y in second_pass.pieces(step - done, size):
            add(x[1:], y[1:])
            still = ~np.diff(x[:, support], axis=0).any(axis=1)
            unexplained += int(np.sum(still & (y[1:] != y[:-1])))
        later = tuple(-1 - i for i, j in enumerate(support) if marked_at[j] > step)
        counts, sums = table.reshape(2, *[2] * len(support)).sum(axis=later).reshape(2, -1)
        means = np.where(counts > 0, sums / np.maximum(counts, 1), sums.sum() / counts.sum())
        model = Junta(means, [j for j in support if marked_at[j] <= step], f.dim)
        judge.record(model, step, support_size=model.k)

    if unexplained:
        warnings.warn(
            f"the support found, {model.support}, is incomplete: {unexplained} steps changed the "
            "label by changing several other coordinates at once, and only single flips count",
            RuntimeWarning,
            stacklevel=3,
        )
    return Run(config, judge.history, model)


def _mark(blocks: Iterable[Block]) -> dict[int, int]:
    """For each coordinate that flips alone and changes the label, the first step that it does."""
    marked_at: dict[int, int] = {}
    done = 0
    for x, y in blocks:
        changes = np.flatnonzero(y[1:] != y[:-1])
        flipped = x[changes + 1] != x[changes]
        alone = flipped.sum(axis=1) == 1
        culprits, first = np.unique(flipped[alone].argmax(axis=1), return_index=True)
        for j, change in zip(culprits.tolist(), changes[alone][first].tolist(), strict=True):
            marked_at.setdefault(j, done + change + 1)
        done += len(y) - 1
    return marked_at
