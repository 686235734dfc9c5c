"""One run of ``train`` or ``gated``: when it is tested, when it ends, and how it is resumed."""

import math
import warnings
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdjunta import _backends
from tdjunta._backends.member import Backend, Block, Member
from tdjunta._learning import resuming
from tdjunta._learning.data import Feed, has_flips
from tdjunta._learning.judge import Judge
from tdjunta._learning.loop import Descent, run_together
from tdjunta._objects import checks, networks, recording
from tdjunta._objects.gated import GatedNetwork
from tdjunta._objects.isolation import Generators, isolated
from tdjunta._objects.runs import DivergenceError, Run, diverged
from tdjunta._objects.usercode import fingerprint
from tdjunta._settings import Settings

_POOR = 0.25  # a test error above this share of the labels' variance is no place to stop,
_RIGHT = 0.99  # unless this share of ±1 labels is right: the hinge loss lets the outputs grow
_TALLY = ("step", "tested", "since_tested", "in_window")  # the attributes that a checkpoint holds


class Trial(Descent):
    """A descent that is tested as it goes, from the start or from an ``earlier`` run."""

    tested = 0  # the step of the last regular evaluation
    since_tested = in_window = 0.0  # sums of losses; the window is the one that holds the last step
    resumed_from: dict[str, Any] | None = None

    def __init__(self, f: Any, source: Any, s: Settings, earlier: Run | None = None) -> None:
        f, source = recording.problem(f, source)
        self.settings, self.config, self.steps = s, s.config(f, source), s.steps
        if isinstance(f, recording.Recording):
            self.steps = min(self.steps, (f.training_rows - 1) // s.batch_size)
            if self.steps < 1:
                raise ValueError(f"the rows must fill a batch besides the test's, got {len(f.y)}")
        self._every = s.eval_every or -(-self.steps // 100)
        saved = {} if earlier is None else resuming.checkpoint(earlier, self.config)

        model, flips = _network(f, s), has_flips(f, source)
        self.member = Member(model, s, f.dim, flips, saved.get("engine"), seeded=s.has_code())
        gated = s.method == "gated"
        self.backend, self.device = ("fused", "cpu") if gated else _backends.place(self.member)
        if self.device != "cpu":  # an optimiser made to choose the back end may have stayed behind
            self.member = replace(self.member)
        self._generators = Generators(s.seed, "run", used=s.has_code(f, source))
        self._at_first: dict[str, int | None] = dict(self._fingerprints())
        with self._generators:  # its own, so that no member of an ensemble disturbs another
            self.feed = Feed(f, source, s.seed, s.label_noise, flips and self.backend == "fused")
            self._judge = Judge(f, s)
            if earlier is not None:
                self._catch_up(earlier)
        self._generators.load(saved.get("generators", {}))
        with self._generators:
            if earlier is None:
                self._evaluate()
            else:
                self._go_on_from(earlier)

    def _catch_up(self, earlier: Run) -> None:
        """Take the earlier run's weights, and draw its samples again."""
        s, saved = self.settings, earlier._checkpoint
        vars(self).update({name: saved["tally"][name] for name in _TALLY})
        checks.integer("steps, which counts the earlier run's too,", s.steps, self.step)
        resuming.take_over(self.member.model, s, earlier)
        self._at_first |= dict.fromkeys(resuming.stateful(earlier, s, self.config, self._at_first))
        goes_on = earlier.status == "interrupted" and saved["config"] == self.config  # no new start
        origin = resuming.origin(earlier, self.member.model)
        self.resumed_from = earlier.resumed_from if goes_on else origin
        for _ in self.feed.pieces(self.step * s.batch_size, min(self.feed.most, 2**20)):
            pass
        for key, checksum in self._checksums().items():
            if saved.get(key, checksum) != checksum:  # the earliest files of format 2 have none
                raise ValueError(f"{key} must give the points of the run to resume, and does not")

    def _go_on_from(self, earlier: Run) -> None:
        """Stand where an uninterrupted run would, which may be at its end."""
        s, history, self.status = self.settings, earlier.history, self._ending()
        self._judge.history = {key: np.array(rows) for key, rows in history.items()}
        between = self.tested < self.step and self.step % self._every
        if earlier.status == "interrupted":
            if history["step"][-1] < self.step and (self.status or not between):
                self._evaluate()
        elif between and s.eval_every and not self.status:  # only its end caused the last test
            self._judge.history = {key: rows[:-1] for key, rows in history.items()}
        else:
            if not self.status:
                self.tested, self.since_tested = self.step, 0.0
            self._ask_stop()

    def _checksums(self) -> dict[str, Any]:
        """What tells these points from others, since a source's name need not show it."""
        labels = self._judge.labels.tobytes()
        return {"source": self.feed.checksum(), "test_source": zlib.crc32(labels)}

    def _fingerprints(self) -> dict[str, int]:
        """Of what each piece of a user's code holds, besides what a checkpoint saves."""
        code, model = self.settings.code(), self.member.model
        optimizer = self.member.optimizer if "optimizer" in code else None
        code |= {"model": model} if "model" in code else {}
        code |= {"optimizer": [code["optimizer"], type(optimizer)]} if optimizer else {}
        saved = [optimizer, *model.parameters(), *model.buffers()]
        return {key: fingerprint(code[key], saved) for key in code if key != "test_source"}

    def steps_to_take(self) -> int:
        s = self.settings
        periods = [self._every, s.stop_window] if s.stop_loss else [self._every]
        waits = [period - self.step % period for period in periods]
        return min(super().steps_to_take(), *waits)

    def next_block(self, steps: int) -> Block:
        with self._generators:
            return super().next_block(steps)

    @np.errstate(invalid="ignore")
    def count(self, losses: NDArray[np.floating]) -> None:
        if self.step == 0:
            self._judge.history["train_loss"][0] = losses[0]
        super().count(losses)
        self.since_tested += float(losses.sum(dtype=np.float64))
        into_window = (self.step - 1) % self.settings.stop_window + 1
        carried = self.in_window if into_window > len(losses) else 0.0
        self.in_window = carried + float(losses[-into_window:].sum(dtype=np.float64))

    def _ending(self) -> str | None:
        """The status with which ``stop_loss`` or ``steps`` ends the run here, if either does."""
        s = self.settings
        whole_window = self.step and self.step % s.stop_window == 0
        if s.stop_loss and whole_window and self.in_window / s.stop_window < s.stop_loss:
            return "stopped"
        return "finished" if self.step == self.steps else None

    def check(self, engine: Backend, index: int) -> None:
        if not self.status and (self._ending() or self.step % self._every == 0):
            engine.sync(index)
            with self._generators:
                self._evaluate()

    def _evaluate(self) -> None:
        mean = self.since_tested / (self.step - self.tested) if self.step else math.nan
        if not self._judge.record(self.member.model, self.step, train_loss=mean):
            self.status = "diverged"
            return
        if self.step % self._every == 0:
            self.tested, self.since_tested = self.step, 0.0
        self.status = self._ending()
        self._ask_stop()

    def _ask_stop(self) -> None:
        s, history = self.settings, self._judge.history
        accurate = s.stop_accuracy is not None and history["test_accuracy"][-1] >= s.stop_accuracy
        if (s.stop is not None and s.stop(dict(history))) or accurate:
            self.status = "stopped"

    def _warn_if_poor(self) -> None:
        labels, history = self._judge.labels, self._judge.history
        classified = history["test_accuracy"][-1] >= _RIGHT and (abs(labels) == 1).all()
        error, variance = history["test_mse"][-1], labels.var()
        if error > _POOR * variance > 0 and not classified:
            warnings.warn(
                f"stop_loss ended the run at step {self.step} with a test MSE of {error:.3g}, "
                f"where a constant scores {variance:.3g}. The loss on a short stretch of a slow "
                "chain can be low before the target is learned: raise stop_window, or use stop",
                RuntimeWarning,
                stacklevel=7,
            )

    def result(self, engine: Backend, index: int) -> Run | DivergenceError:
        run = Run(dict(self.config), self._judge.history, backend=self.backend, device=self.device)
        run.status, run.resumed_from = self.status or "interrupted", self.resumed_from
        if self.status == "diverged":
            return diverged(f"step {self.step}", self.settings.lower_rates(), run)
        if self.in_block:
            return run
        if not self.status:
            engine.sync(index)
        elif self._ending() == "stopped":
            self._warn_if_poor()
        run.model, run._settings = self.member.model, self.settings
        run._checkpoint = self._checksums() | {
            "config": self.config,
            "tally": {name: getattr(self, name) for name in _TALLY},
            "engine": engine.state(index),
            "generators": dict(self._generators.states),
            "stateful": dict(self._fingerprints().items() - self._at_first.items()),
        }
        return run


def run_alone(f: Any, source: Any, s: Settings, earlier: Run | None, progress: bool) -> Run:
    """One run, kept apart from the process's global state."""
    with isolated(s.seed, s.has_code(f, source)):
        ((_, result),) = run_together([Trial(f, source, s, earlier)], progress=progress)
    if isinstance(result, DivergenceError):
        raise result
    return result


def _network(f: Any, s: Settings) -> Any:
    if s.method == "gated":
        return GatedNetwork(f.dim, s.neurons, f.k, s.init_scale, s.seed)
    if s.model is None:
        return networks.mlp(f.dim, s.widths, s.seed, activation=s.activation)
    return networks.build(s.model, f.dim, s.seed)
