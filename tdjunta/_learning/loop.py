"""The training loop. It cuts each trajectory into blocks of steps, and hands them to a back end."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdjunta import _backends
from tdjunta._backends.member import Backend, Block, Member
from tdjunta._learning import resuming
from tdjunta._learning.data import Feed
from tdjunta._objects import interrupts
from tdjunta._objects.progress import progress_bar
from tdjunta._objects.runs import Run


class Descent(ABC):
    """A network on its way through its data, as the loop sees it."""

    member: Member
    backend: str
    feed: Feed
    steps: int  # in all
    step = 0
    status: str | None = None  # until it ends
    in_block = False  # true while the data, the weights and the count of steps may disagree

    def steps_to_take(self) -> int:
        """The most steps before there is something to check, or more data to draw."""
        return min(self.steps - self.step, self.feed.next_size(self.member.settings.batch_size))

    def next_block(self, steps: int) -> Block:
        """The data for the next steps, whose losses must then be given to :meth:`count`."""
        s, self.in_block = self.member.settings, True
        return Block(*self.feed.take(steps * s.batch_size), s.factors(self.step, steps))

    def count(self, losses: NDArray[np.floating]) -> None:
        """Account for steps with these losses."""
        self.step, self.in_block = self.step + len(losses), False
        self.status = None if np.isfinite(losses).all() else "diverged"

    def check(self, engine: Backend, index: int) -> None:
        """Do what is due at this step, and set ``status`` if it is the last."""
        self.status = self.status or ("finished" if self.step == self.steps else None)

    @abstractmethod
    def result(self, engine: Backend, index: int) -> Any:
        """What has come of it so far, or the error that ended it."""


def run_together(
    trials: Sequence[Descent],
    *,
    progress: bool = False,
    pause: Callable[[int, Run], object] | None = None,
    pause_seconds: float = 180,
) -> Iterator[tuple[int, Any]]:
    """Train networks of one shape in step, and yield each one's place and result as it ends.

    ``pause(place, run)`` is given each unfinished run every ``pause_seconds``, and at an
    interruption, whose exception then carries the first of them as ``run``. It must save the run at
    once, since training goes on in the same network.
    """
    first, live, total = trials[0], dict(enumerate(trials)), max(trial.steps for trial in trials)
    engine = _backends.start(first.backend, [trial.member for trial in trials])

    def save() -> None:
        for index, trial in live.items():
            run = pause and trial.result(engine, index)
            if pause and isinstance(run, Run) and resuming.is_whole(run._checkpoint):
                pause(index, run)

    with progress_bar(total, "step", shown=progress, initial=first.step, unit_scale=True) as bar:
        due = time.monotonic() + pause_seconds
        while live:
            try:
                with interrupts.deferred() as waiting:
                    while not (waiting or any(trial.status for trial in live.values())):
                        if time.monotonic() >= due:
                            save()
                            due = time.monotonic() + pause_seconds
                        bar.update(_advance(engine, live, len(trials)))
            except (KeyboardInterrupt, SystemExit) as interruption:
                save()
                result = live[min(live)].result(engine, min(live))
                vars(interruption)["run"] = result if isinstance(result, Run) else None
                raise
            for index in [index for index, trial in live.items() if trial.status]:
                yield index, live.pop(index).result(engine, index)


def _advance(engine: Backend, live: dict[int, Descent], members: int) -> int:
    """Take one block of steps, and return how many."""
    steps = min(engine.block, *(trial.steps_to_take() for trial in live.values()))
    blocks = {index: trial.next_block(steps) for index, trial in live.items()}
    # A member that has ended keeps its place on another's rows. Its model is left alone.
    spare = next(iter(blocks.values()))
    losses = engine.advance([blocks.get(index, spare) for index in range(members)])
    for index, trial in live.items():
        trial.count(losses[index])
    for index, trial in live.items():
        trial.check(engine, index)
    return steps
