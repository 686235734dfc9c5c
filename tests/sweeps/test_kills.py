"""Real processes, killed at a known point: ``study.mean`` waits while ``hold-SEED`` exists."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import tdjunta as tj
from tdjunta.sweeps import sweep

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

GRID = "method = 'study:mean'\nvary.seed = [0, 1, 2, 3]\n"


def held_worker(folder, seed):
    """The process that has started this seed, once one has."""
    for _ in range(6000):
        for marker in folder.glob(f"started-{seed}-*"):
            return int(marker.name.split("-")[-1])
        time.sleep(0.02)
    pytest.fail(f"seed {seed} never started")


@pytest.mark.parametrize("how", ["SIGKILL", "Ctrl-C"])
def test_an_interrupted_sweep_leaves_no_worker_and_resumes(grid, tmp_path, assert_same, how):
    path, out = grid(GRID), tmp_path / "out"
    (path.parent / "hold-2").touch()
    command = [sys.executable, "-m", "tdjunta", "sweep", path, "--out", out]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            held_worker(path.parent, 2)
            if how == "SIGKILL":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGINT)
            # The held worker shares this pipe, which therefore closes only if the worker ends.
            _, errors = process.communicate(timeout=120)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode != 0 and b"Traceback" not in errors
    assert [run.config["seed"] for run in tj.load_runs(out)] == [0, 1]

    (path.parent / "hold-2").unlink()
    subprocess.run(command, check=True)
    assert [len(list(path.parent.glob(f"started-{seed}-*"))) for seed in range(4)] == [1, 1, 2, 1]
    sweep(path, tmp_path / "whole")
    assert_same(out, tmp_path / "whole", 4)


def test_a_cluster_survives_a_killed_worker_and_a_run_that_kills(grid, tmp_path, assert_same):
    distributed = pytest.importorskip("distributed")
    path, out = grid(GRID), tmp_path / "out"
    deadly = grid("method = 'study:mean'\nvary.fate = ['die', 'raise', 'live']", "deadly.toml")
    (path.parent / "hold-1").touch()
    with (
        ThreadPoolExecutor() as pool,
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path),
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        failures = pool.submit(sweep, path, out, scheduler=cluster.scheduler_address)
        try:
            held = psutil.Process(held_worker(path.parent, 1))
            held.parent().parent().kill()  # the Dask worker, whose child made the run's process
        finally:
            (path.parent / "hold-1").unlink()
        assert failures.result(timeout=120) == []
        assert len(list(path.parent.glob("started-1-*"))) == 2
        died, raised = sweep(deadly, tmp_path / "deadly", scheduler=cluster.scheduler_address)
    assert "its process died" in died and "KeyError" in raised
    assert [run.config["fate"] for run in tj.load_runs(tmp_path / "deadly")] == ["live"]
    sweep(path, tmp_path / "local")
    assert_same(out, tmp_path / "local", 4)


def test_a_lost_scheduler_gets_one_line(grid, tmp_path):
    distributed = pytest.importorskip("distributed")
    path = grid(GRID)
    (path.parent / "hold-0").touch()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, local_directory=str(tmp_path), scheduler_kwargs={"dashboard": False}, **local
    ) as cluster:
        command = [sys.executable, "-m", "tdjunta", "sweep", path, "--out", tmp_path / "out"]
        command += ["--scheduler", cluster.scheduler_address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                held_worker(path.parent, 0)
                cluster.sync(cluster.scheduler.close)
                _, errors = process.communicate(timeout=120)
            finally:
                (path.parent / "hold-0").unlink()
                process.kill()
    assert process.returncode == 1 and "Traceback" not in errors
    assert errors.endswith("tdjunta: the sweep stopped: the scheduler died, or cancelled it\n")


def test_a_worker_with_many_threads_makes_one_run_at_a_time(grid, tmp_path):
    distributed = pytest.importorskip("distributed")
    path = grid(GRID.replace("study:mean", "timed:span"))
    (path.parent / "timed.py").write_text(
        "import time, numpy, tdjunta\n"
        "def span(f, source, *, seed):\n"
        "    start = time.monotonic()\n"
        "    time.sleep(0.2)\n"
        "    return tdjunta.Run({}, {'span': numpy.array([start, time.monotonic()])})\n"
    )
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 4}
    with distributed.LocalCluster(
        n_workers=1, local_directory=str(tmp_path), scheduler_kwargs={"dashboard": False}, **local
    ) as cluster:
        assert sweep(path, tmp_path / "out", scheduler=cluster.scheduler_address) == []
    spans = sorted(run.history["span"].tolist() for run in tj.load_runs(tmp_path / "out"))
    times = [moment for span in spans for moment in span]
    assert len(times) == 8 and times == sorted(times)


LONG = {"dim": 6, "steps": 45, "eval_every": 10, "test_size": 32, "optimizer": "adam"}
LONG |= {"loss": "study:noisy", "widths": [8], "backend": "autograd"}
TRAIN = [sys.executable, "-m", "tdjunta", "train"]
TRAIN += [f"--{key.replace('_', '-')}={str(value).strip('[]')}" for key, value in LONG.items()]


@pytest.fixture
def long_run(grid):
    """A grid whose run is in ``whole`` too, and that will send itself a signal at step 25."""
    path = grid("".join(f"{key} = {value!r}\n" for key, value in LONG.items()))
    sweep(path, path.parent / "whole")
    (path.parent / "steps").unlink()
    return path


def test_a_killed_run_of_a_sweep_goes_on_from_its_place(grid, long_run, assert_same):
    folder = grid(f"{signal.SIGKILL:d}", "signal").parent
    grid("", "save-often")
    (failure,) = sweep(long_run, folder / "out")
    assert "died" in failure and sweep(long_run, folder / "out") == []
    assert_same(folder / "out", folder / "whole", 1)
    assert len((folder / "steps").read_text()) == 25 + 25 and len(os.listdir(folder / "out")) == 1


def test_a_saved_place_is_dropped_after_an_edit(grid, long_run):
    folder = grid(f"{signal.SIGKILL:d}", "signal").parent
    grid("", "save-often")
    sweep(long_run, folder / "out")
    grid((folder / "study.py").read_text() + "\nEDITED = True", "study.py")
    assert sweep(long_run, folder / "out") == []
    assert len((folder / "steps").read_text()) == 25 + 45


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_an_interrupted_train_keeps_its_run_and_goes_on(grid, long_run, assert_same, name, status):
    folder = grid(f"{getattr(signal, name):d}", "signal").parent
    if name == "SIGKILL":
        grid("", "save-often")

    def train(*flags):
        return subprocess.run(
            [*TRAIN, *flags],
            cwd=folder,
            capture_output=True,
        )

    done = train("--save-model", "--out", "out/a.npz")
    assert done.returncode == status and b"Traceback" not in done.stderr
    if name != "SIGKILL":
        (run,) = tj.load_runs(folder / "out")
        assert (run.status, run.history["step"][-1]) == ("interrupted", 30)
        assert run.predict([1] * 6).shape == ()
    assert train("--save-model", "--out", "out/a.npz").returncode == 0
    assert_same(folder / "out", folder / "whole", 1)
    assert len((folder / "steps").read_text()) <= 50 and os.listdir(folder / "out") == ["a.npz"]


def test_a_rule_that_keeps_state_starts_again(grid, long_run):
    folder = grid(f"{signal.SIGKILL:d}", "signal").parent
    grid("", "save-often")
    grid(long_run.read_text() + "stop = 'study:Patient'")
    sweep(long_run, folder / "out")
    assert sweep(long_run, folder / "out") == []
    (run,) = tj.load_runs(folder / "out")
    assert (run.status, run.history["step"][-1]) == ("stopped", 30)


@pytest.mark.parametrize("backend", ["autograd", "ensemble"])
def test_a_terminated_worker_saves_its_place(grid, tmp_path, assert_same, backend):
    text = "dim = 6\nwidths = [8]\nsteps = 300\neval_every = 10\ntest_size = 32\n"
    path = grid(f"{text}backend = '{backend}'\nmeasure = 'study:counted'\nvary.seed = [0, 1]")
    sweep(path, tmp_path / "whole")
    calls = len((path.parent / "steps").read_text())
    (path.parent / "steps").unlink()
    grid(f"{signal.SIGTERM:d}", "signal")
    sweep(path, tmp_path / "out")
    assert sweep(path, tmp_path / "out") == []
    assert len((path.parent / "steps").read_text()) == calls
    assert_same(tmp_path / "out", tmp_path / "whole", 2)


def test_a_gated_run_goes_on_from_its_place(grid, tmp_path, assert_same):
    """It is killed beyond the source's first block, and its budget is a default."""
    path = grid("method = 'gated'\ndim = 300\nlabel_noise = 0.1\nmeasure = 'study:counted'")
    sweep(path, tmp_path / "whole")
    (path.parent / "steps").unlink()
    grid(f"{signal.SIGKILL:d}", "signal")
    grid("", "save-often")
    (failure,) = sweep(path, tmp_path / "out")
    assert "died" in failure and sweep(path, tmp_path / "out") == []
    assert len((path.parent / "steps").read_text()) == 101 + 1
    assert_same(tmp_path / "out", tmp_path / "whole", 1)


def test_sigterm_to_every_process_of_a_sweep_saves_the_place(grid, tmp_path):
    text = "dim = 6\nwidths = [8]\nsteps = 50\neval_every = 10\nbackend = 'autograd'\n"
    path = grid(f"{text}stop = 'study:ends_the_group'")
    command = [sys.executable, "-m", "tdjunta", "sweep", path, "--out", tmp_path / "out"]
    with ThreadPoolExecutor() as pool:
        process = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
        errors = pool.submit(process.stderr.read)  # which ends when the worker does
        assert process.wait(timeout=300) == 143
    (place,) = (tmp_path / "out").iterdir()
    place.rename(tmp_path / "out/a.npz")
    assert tj.load_runs(tmp_path / "out")[0].history["step"][-1] == 20
    assert b"Traceback" not in errors.result()
