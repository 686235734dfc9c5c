"""One pass of SGD over given rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import nn

from tdjunta import _backends
from tdjunta._backends.member import Backend, Member
from tdjunta._learning.data import Feed
from tdjunta._learning.loop import Descent, run_together
from tdjunta._learning.train import train
from tdjunta._objects.checks import Floats
from tdjunta._objects.losses import Loss, TDLoss
from tdjunta._objects.networks import check_model
from tdjunta._objects.recording import Recording
from tdjunta._objects.runs import DivergenceError, diverged
from tdjunta._settings import Settings


def sgd(
    model: nn.Module,
    x: ArrayLike,
    y: ArrayLike,
    *,
    loss: Loss = TDLoss(0.9),
    optimizer: str | Callable[..., Any] = "sgd",
    lr: float = 0.005,
    first_lr: float | None = None,
    last_lr: float | None = None,
    weight_decay: float | Sequence[float] | None = None,
    schedule: Callable[..., Any] | None = None,
    update: str = "all",
    batch_size: int = 1,
    backend: str = "auto",
) -> Floats:
    """Train ``model`` in place, on its own device, by one pass over consecutive rows.

    A step sees ``batch_size + 1`` rows and descends the mean of their ``batch_size`` losses. Its
    last row is the next step's first. Rows that do not fill a last batch are not used. The keywords
    are those of :func:`train`. Each call starts the optimiser and the schedule afresh.

    Args:
        model: A network with one output.
        x: The points, shape ``(rows, dim)``, of ±1.
        y: Their labels, shape ``(rows,)``.

    Returns:
        The mean loss of each step, before its update.

    Raises:
        DivergenceError: If a loss or a weight stops being finite.

    Example:
        >>> import tdjunta as tj
        >>> x = tj.LazyWalk(5, 0.9).sample(4001)
        >>> losses = tj.sgd(tj.mlp(5, [32]), x, x[:, 0] * x[:, 1], lr=0.1, batch_size=8)
        >>> len(losses), bool(losses[-50:].mean() < losses[:50].mean() / 10)
        (500, True)
    """
    rows = Recording(x, y, check_model(model))
    s = Settings(train, locals() | {"model": None})
    if len(rows.y) <= s.batch_size:
        raise ValueError(f"x must have at least {batch_size + 1} rows, got {len(rows.y)}")
    ((_, result),) = run_together([_Pass(Member(model, s, rows.dim), rows)])
    if isinstance(result, DivergenceError):
        raise result
    return result


class _Pass(Descent):
    """A descent through recorded rows, which keeps every loss and makes no test."""

    def __init__(self, member: Member, rows: Recording) -> None:
        self.member, self.backend, self.feed = member, _backends.choose(member), Feed(rows, rows, 0)
        self.steps = (len(rows.y) - 1) // member.settings.batch_size
        self._losses = np.empty(self.steps)

    def count(self, losses: NDArray[np.floating]) -> None:
        self._losses[self.step : self.step + len(losses)] = losses
        super().count(losses)

    def result(self, engine: Backend, index: int) -> Floats | DivergenceError:
        engine.sync(index)
        finite = all(weight.isfinite().all() for weight in self.member.model.parameters())
        if finite and self.status != "diverged":
            return self._losses
        return diverged(f"step {self.step}", self.member.settings.lower_rates())
