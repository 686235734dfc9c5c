"""What one process does at a time: a single run, or an ensemble of them."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from tdjunta._learning import resuming
from tdjunta._learning.gated import gated, with_defaults
from tdjunta._learning.train import train
from tdjunta._objects.runs import DivergenceError, Run
from tdjunta._settings import Settings
from tdjunta._storage import files
from tdjunta.sweeps import _code, _configs
from tdjunta.sweeps._jobs import Job

SAVE_EVERY = 180.0  # seconds
_MEMBERS = 32  # the largest ensemble, which bounds its memory
_SHAPE = ("dim", "widths", "activation", "batch_size", "device")  # what its members share


class Outcome(NamedTuple):
    """How a run ended. A worker sends the file's bytes, since it may not reach the folder."""

    job: Job
    file: bytes | None = None
    failure: str = ""
    traceback: str = ""
    warnings: Sequence[str] = ()

    def store(self, out: Path) -> None:
        """Write the file, if there is one."""
        if self.file is not None:
            with files.replacing(out / self.job.name) as file:
                file.write(self.file)


@dataclass(frozen=True)
class Task:
    """Runs to train together, their user's modules, the folder of their files, and what to store.

    An ensemble keeps the members that are not due, since a batched product may round differently
    at another size.
    """

    jobs: Sequence[Job]
    modules: _code.Modules
    out: Path | None
    keep_diverged: bool = False
    save_model: bool = False

    def grouped(self) -> list["Task"]:
        """These runs as tasks. Only those that ask for the ensemble by name train together."""
        groups: dict[object, list[Job]] = {}
        for job in self.jobs:
            config = job.config
            joins = config["method"] == "sgd" and config["backend"] == "ensemble"
            shape = repr([config.get(key) for key in _SHAPE])
            groups.setdefault(shape if joins and "model" not in config else job, []).append(job)
        parts = [g[i : i + _MEMBERS] for g in groups.values() for i in range(0, len(g), _MEMBERS)]
        return [replace(self, jobs=jobs) for jobs in parts if any(job.due for job in jobs)]

    def results(self, progress: bool = False) -> Iterator[tuple[Job, Run | DivergenceError]]:
        """Make the runs in this process, and yield each as it ends."""
        from tdjunta._learning.loop import run_together
        from tdjunta._objects.isolation import isolated

        def save(index: int, run: Run) -> None:
            self._save_place(self.jobs[index], run)

        job = self.jobs[0]
        with isolated(job.config["seed"]):
            if job.config["method"] in ("sgd", "gated"):
                trials = [self._trial(job) for job in self.jobs]
                ends = run_together(trials, progress=progress, pause=save, pause_seconds=SAVE_EVERY)
                yield from ((self.jobs[index], result) for index, result in ends)
                return
            try:
                yield job, _configs.call(job.config)
            except DivergenceError as error:
                yield job, error

    def _trial(self, job: Job) -> Any:
        """A run of the loop, from the latest place that it can go on from."""
        named = job.start if "resume" in job.config else None
        places = self.out and job.checkpoint(self.out), None if named else job.start
        for path in [path for path in places if path and path.exists()]:
            try:
                earlier = resuming.load(path, job.config["method"])
                if self.modules.unchanged(earlier.digests, job.digests):
                    trial, job.digests = _start(job, earlier), earlier.digests
                    return trial
            except ValueError as error:
                warnings.warn(f"it does not go on from {path}: {error}", stacklevel=1)
        if not named:
            return _start(job, None)
        trial = _start(job, earlier := resuming.load(named))
        trial.resumed_from = resuming.origin(earlier, trial.member.model)
        if not self.modules.unchanged(earlier.digests, {}):
            warnings.warn(f"{named} was made by code that has since changed", stacklevel=1)
        return trial

    def _save_place(self, job: Job, run: Run) -> None:
        if job.due and self.out and self.out.is_dir():  # a cluster's worker may not see the folder
            try:
                with files.replacing(job.checkpoint(self.out)) as file:
                    files.dump(self._labelled(job, run), file, model=True)
            except (OSError, ValueError) as error:
                warnings.warn(f"its place is not saved: {error}", stacklevel=1)

    def _labelled(self, job: Job, run: Run) -> Run:
        """The run with its record: the settings as written, and the code that it imported."""
        run.config, run.digests = job.config, job.digests | self.modules.digests
        return run

    def packed(self, job: Job, result: Run | DivergenceError) -> Outcome:
        """A run's file, or why it has none."""
        if isinstance(result, DivergenceError):
            if not self.keep_diverged or result.run is None:
                return Outcome(job, failure=_code.reason(result))
            result = replace(result.run, status="diverged")
        run, file, failure = self._labelled(job, result), io.BytesIO(), ""
        try:
            files.dump(run, file, model=self.save_model and run.status != "diverged")
        except ValueError as error:  # if only the model is at fault, the history is not lost
            files.dump(run, file)
            failure = f"it is stored without a model: {error}"
        return Outcome(job, file.getvalue(), failure)

    def perform(self) -> list[Outcome]:
        """The outcomes of the runs that are due. An error in an ensemble leaves some out."""
        outcomes, due = [], sum(job.due for job in self.jobs)
        try:
            with self.modules.active(), warnings.catch_warnings(record=True) as caught:
                for job, result in self.results():
                    said = list(dict.fromkeys(str(warning.message) for warning in caught))
                    caught.clear()
                    if job.due:
                        outcomes.append(self.packed(job, result)._replace(warnings=said))
                    if len(outcomes) == due:
                        break
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and hasattr(error, "run"):  # SIGTERM, after saving
                os._exit(143)
            if len(self.jobs) == 1:
                return [Outcome(self.jobs[0], None, _code.reason(error), _code.traced(error))]
        return outcomes


def _start(job: Job, earlier: Run | None) -> Any:
    """Each run has its own copy of the user's modules, as it would in a process of its own."""
    from tdjunta._learning.trial import Trial
    from tdjunta._objects.isolation import isolated

    _code.set_aside()
    with isolated(job.config["seed"]):
        (f, source), keywords = _configs.arguments(job.config)
    if job.config["method"] == "gated":
        return Trial(f, source, with_defaults(Settings(gated, keywords), f, source), earlier)
    return Trial(f, source, Settings(train, keywords), earlier)
