"""Which runs a folder already holds, which of those are out of date, and where the others start."""

import hashlib
import json
import re
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from tqdm import tqdm

from tdjunta import _names
from tdjunta._objects.runs import Run
from tdjunta._settings import Config, complete
from tdjunta._storage import files
from tdjunta._storage.models import SavedRun
from tdjunta.sweeps._code import RESUMED, Modules


def key(config: Config, *without: str) -> str:
    """Equal for configs that describe one run, however they write a number or a default."""
    kept = {name: value for name, value in complete(config).items() if name not in without}
    text = json.dumps(kept, sort_keys=True)
    return repr(json.loads(text, parse_float=lambda x: int(x[:-2]) if x[-2:] == ".0" else float(x)))


@cache
def _file_digest(path: Path, modified: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


class Job:
    """A run to make.

    Attributes:
        name: Its file's name, which shows a few settings and then a hash of them all.
        start: The run file to go on from, or at first a folder in which to seek one.
        digests: The hashes of the user's modules that it names, and of a file that it names.
        due: Whether it has yet to be made.
    """

    def __init__(self, config: Config, modules: Modules, start: Path | None = None) -> None:
        self.config, self.key, self.start, self.due = config, key(config), start, True
        target = config["target"] if isinstance(config["target"], str) else "table"
        shown = [config["method"], target, f"d{config['dim']}", config["data"], config.get("loss")]
        words = [re.sub(r"[^A-Za-z0-9]+", "-", str(word))[:32] for word in shown if word]
        self.hash = hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:12]
        self.name = "_".join([*words, f"seed{config['seed']}"[:32], f"{self.hash}.npz"])
        self.modules = {name.split(":")[0] for name in config.values() if _names.is_code(name)}
        self.digests = {name: found for name in self.modules if (found := modules.digest(name))}
        if start and start.is_file():
            self.digests[RESUMED] = _file_digest(start, start.stat().st_mtime_ns)

    def checkpoint(self, out: Path) -> Path:
        """The hidden file in which a long run saves its place."""
        return out / f".{self.name}.{self.hash}.checkpoint"


def distinct(configs: Sequence[Config], out: Path, modules: Modules) -> list[Job]:
    """One job for each run. A ``resume`` is a path from the grid's folder."""
    jobs = []
    for config in configs:
        resumes = config["method"] == "sgd" and "resume" in config
        start = modules.folder / config["resume"] if resumes else None
        if start and (start.is_dir() or start.resolve() == out.resolve()):
            del config["resume"]  # from a folder, the result is that of an uninterrupted run
        jobs.append(Job(config, modules, start))
    return list({job.key: job for job in jobs}.values())


def make_folder(out: Path) -> None:
    """Refuse a folder that cannot be written, before any run is spent on it."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise ValueError(f"out must be a writable folder, got {str(out)!r}: {error}") from None


def _stored(folder: Path) -> Iterator[tuple[Path, Run]]:
    paths = files.run_files(folder) if folder.is_dir() else []
    for path in tqdm(paths, "checking the stored runs", unit="run", delay=1, leave=False):
        try:
            yield path, files.read_run(path)
        except files.LaterFormatError:
            raise
        except (ValueError, OSError) as error:
            warnings.warn(f"{error}, so it does not count", stacklevel=1)


def compare(
    jobs: Sequence[Job], out: Path, modules: Modules, *, save_model: bool, keep_stale: bool
) -> dict[Path, Job | None]:
    """Mark the jobs that ``out`` holds. Returns the files that other code made, with their jobs.

    A file with no job is another grid's: left there, it would pass for a result of today's code.
    """
    by_key, by_name = {job.key: job for job in jobs}, {job.name: job for job in jobs}
    # Version 0.1.0 did not record ``resume``. With no code named, it could not change a run.
    unrecorded = {key(job.config, "resume"): job for job in jobs if job.start and not job.modules}
    named = {name for job in jobs for name in job.modules}
    stale: dict[Path, Job | None] = {}
    for path, run in _stored(out):
        job = by_key.get(found := key(run.config))
        if not job and run.versions.get("tdjunta") == "0.1.0" and (job := unrecorded.get(found)):
            run.digests = job.digests
        judged = not keep_stale and (job or named & run.digests.keys())
        if judged and not modules.unchanged(run.digests, job.digests if job else {}):
            stale[path] = job
            continue
        if job and job.due:
            lacks_model = save_model and run.status != "diverged" and not isinstance(run, SavedRun)
            job.name, job.due = path.name, lacks_model or run.status == "interrupted"
        if (other := by_name.get(path.name)) and other is not job and other.name == path.name:
            other.name = f"{path.stem}-2.npz"  # a file that was renamed is still somebody's run
    return stale


def find_starts(jobs: Sequence[Job], modules: Modules) -> None:
    """Replace each folder to resume from by its longest run that a job continues, if any."""

    @cache
    def saved(folder: Path) -> dict[str, list[tuple[int, Path, dict[str, str]]]]:
        found = defaultdict(list)
        for path, run in _stored(folder):
            if isinstance(run, SavedRun) and run.config.get("method") == "sgd":
                entry = run.history["step"][-1], path, run.digests
                found[key(run.config, "steps", "samples")].append(entry)
        return found

    afresh = 0
    for job in jobs:
        if job.start and "resume" not in job.config:
            earlier = saved(job.start)[key(job.config, "steps", "samples")]
            earlier = [run for run in earlier if modules.unchanged(run[2], job.digests)]
            shorter = (run for run in earlier if run[0] <= job.config["steps"])
            job.start = max(shorter, default=(0, None))[1]
            afresh += job.start is None
        elif job.start and not job.start.is_file():
            raise ValueError(f"resume must be a run file or a folder of them, got '{job.start}'")
    if afresh:
        print(f"{afresh} of the runs will start afresh, with no model to resume", file=sys.stderr)
