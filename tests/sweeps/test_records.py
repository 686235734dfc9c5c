"""A run is a function of its record, and a file is data."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tdjunta as tj
from tdjunta.sweeps import sweep

RESULTS = Path(__file__).parents[2] / "book/results"
STORED = [path for path in sorted(RESULTS.glob("*/*.toml")) if any(path.parent.glob("*.npz"))]
NETWORK = "target = 'parity:2'\ndim = 6\ntest_size = 32\neval_every = 10\nbackend = 'autograd'\n"
METHOD = '''
"""A method."""
import importlib
import tdjunta as tj
import eager

def value(f, source, *, seed, scale=1):
    from kit.lazy import B
    return tj.Run({}, {"value": [scale * (eager.A + B + importlib.import_module("named").C)]})
'''
MODULES = {"eager.py": "A = 1", "kit/lazy.py": "B = 1", "named.py": "C = 1", "mine.py": METHOD}


@pytest.fixture
def mine(grid):
    path = grid("method = 'mine:value'")
    (path.parent / "kit").mkdir()
    for name, text in MODULES.items():
        grid(text, name)
    assert sweep(path, path.parent / "out") == []
    return path, path.parent / "out"


def values(folder):
    return [run.history["value"].item() for run in tj.load_runs(folder)]


@pytest.mark.parametrize("module", MODULES)
def test_an_edit_remakes_the_run_and_moves_the_old_one_aside(grid, mine, module):
    path, out = mine
    grid(MODULES[module].replace("1", "2"), module)  # of the same size, and perhaps the same second
    assert sweep(path, out) == []
    (aside,) = (out / "stale").iterdir()
    assert (values(out), values(aside)) == ([6 if module == "mine.py" else 4], [3])


def test_comments_layout_and_other_modules_are_no_change(grid, mine, capsys):
    text = METHOD.replace("A method.", "Mine.").replace("import eager", "\nimport eager  # why")
    grid(text.replace('"value"', "'value'").replace("\n", "\r\n"), "mine.py")
    grid("D = 1", "unused.py")
    assert sweep(*mine) == []
    assert "0 to run, 1 already" in capsys.readouterr().err and len(os.listdir(mine[1])) == 1


def test_stale_runs_stay_on_request_and_during_a_broken_edit(grid, mine):
    grid("A = 5", "eager.py")
    assert sweep(*mine, keep_stale=True) == []
    grid("B = (", "kit/lazy.py")
    with pytest.raises(ValueError, match=r"kit\.lazy"):
        sweep(*mine)
    assert values(mine[1]) == [3] and len(os.listdir(mine[1])) == 1


def test_a_shard_moves_only_its_own_stale_runs(grid, mine):
    path, out = grid("method = 'mine:value'\nvary.seed = [0, 1]"), mine[1]
    grid("A = 5", "eager.py")
    sweep(path, out, shard="2/2")
    assert values(out) == [3, 7]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_books_grids_are_finished(path, monkeypatch):
    """The first release stored no hashes, so only its runs of a study's own code are excused."""
    monkeypatch.setattr("tdjunta.sweeps._move_aside", lambda paths: paths and pytest.fail("stale"))
    monkeypatch.setattr("tdjunta.sweeps._workers.local", lambda *_: pytest.fail("a run is due"))
    own = any(f'"{module.stem}:' in path.read_text() for module in path.parent.glob("*.py"))
    old = any(run.versions["tdjunta"] == "0.1.0" for run in tj.load_runs(path.parent))
    assert sweep(path, path.parent, keep_stale=own and old) == []


def test_the_runs_of_a_gpu_are_those_of_a_cpus_grid(monkeypatch):
    monkeypatch.setattr("tdjunta.sweeps._workers.local", lambda *_: pytest.fail("a run is due"))
    assert sweep(RESULTS / "figures/parity.toml", RESULTS / "gpu") == []


def test_a_run_of_own_code_with_no_hashes_is_made_again(mine):
    path, out = mine
    (run,), (file,) = tj.load_runs(out), out.iterdir()
    run.digests, run.history["value"][0] = {}, 9
    tj.save_run(run, file)
    sweep(path, out)
    assert values(out) == [3]


def test_each_resumed_file_gives_a_run_of_its_own(grid):
    folder = grid("").parent
    f, walk = tj.parity(2, 6), tj.LazyWalk(6, 0.9)
    small = {"widths": [8], "test_size": 32, "eval_every": 10, "backend": "autograd"}

    def save(name, steps):
        run = tj.train(f, walk, steps=steps, progress=False, **small)
        tj.save_run(run, folder / name, model=True)
        return run.model[0].weight.detach().numpy()[:, 0]

    def frozen_columns():
        assert sweep(path, folder / "out", save_model=True) == []
        runs = sorted(tj.load_runs(folder / "out"), key=lambda run: run.config["resume"])
        for run in runs:
            run.load_model(tj.mlp(6, [8]))
        return [(r.resumed_from["step"], r.model[0].weight.detach().numpy()[:, 0]) for r in runs]

    text = "model = 'study:frozen'\nsteps = 40\nvary.resume = ['early.npz', 'late.npz']"
    path, expected = grid(NETWORK + text), [(10, save("early.npz", 10)), (20, save("late.npz", 20))]
    np.testing.assert_equal(frozen_columns(), expected)
    expected[1] = 30, save("late.npz", 30)
    np.testing.assert_equal(frozen_columns(), expected)


def test_a_finished_resume_of_the_first_release_stays_finished(grid, capsys):
    path = grid(f"{NETWORK}widths = [8]\nsteps = 20\nresume = 'gone.npz'")
    small = {"widths": [8], "test_size": 32, "eval_every": 10, "backend": "autograd"}
    run = tj.train(tj.parity(2, 6), tj.LazyWalk(6, 0.9), steps=20, **small)
    run.versions["tdjunta"] = "0.1.0"
    tj.save_run(run, path.parent / "out/old.npz")
    assert sweep(path, path.parent / "out") == [] and "0 to run" in capsys.readouterr().err


def test_a_damaged_file_or_edited_code_in_a_resume_folder_is_passed_over(grid, tmp_path):
    text = f"{NETWORK}widths = [8]\nloss = 'own:loss'\nresume = '../out'\nvary.seed = [0, 1]\n"
    grid("def loss(p, y): return (p - y)[1:] ** 2", "own.py")
    sweep(grid(f"steps = 10\n{text}"), tmp_path / "out", save_model=True)
    first = min((tmp_path / "out").iterdir())
    first.write_bytes(first.read_bytes()[:-30])
    with pytest.warns(UserWarning, match="damaged"):
        assert sweep(grid(f"steps = 20\n{text}"), tmp_path / "long") == []
    assert [bool(run.resumed_from) for run in tj.load_runs(tmp_path / "long")] == [False, True]
    first.unlink()
    grid("def loss(p, y): return (p - y)[1:] ** 4", "own.py")
    assert sweep(grid(f"steps = 20\n{text}"), tmp_path / "long") == []
    assert not any(run.resumed_from for run in tj.load_runs(tmp_path / "long"))


def test_a_subclass_and_a_seeded_function_are_the_targets_that_were_named(grid, tmp_path):
    text = "method = 'study:label'\ndim = 4\nvary.seed = [0, 1, 2]\n"
    sweep(grid(f"{text}vary.target = ['study:doubled', 'study:planted']"), tmp_path)
    found = {
        (r.config["target"], r.config["seed"]): values
        for r in tj.load_runs(tmp_path)
        for values in r.history["value"]
    }
    assert found == {("study:doubled", s): 2 for s in range(3)} | {
        ("study:planted", s): s for s in range(3)
    }


@pytest.mark.parametrize("jobs", [1, 2])
def test_no_state_passes_between_runs(grid, tmp_path, jobs):
    assert sweep(grid("method = 'study:untidy'\nvary.seed = [0, 1, 2]"), tmp_path, jobs=jobs) == []
    assert [run.history["traces"].tolist() for run in tj.load_runs(tmp_path)] == [[0, 0, 0]] * 3


@pytest.mark.parametrize("named", ["", "loss = 'study:absolute'", "optimizer = 'torch.optim:Adam'"])
def test_no_stray_file_beside_a_grid_runs(grid, named):
    folder = grid(NETWORK.replace("autograd", "auto") + f"widths = [8]\nsteps = 9\n{named}").parent
    for name in ("timeit", "coverage", "socket", "dill", "cProfile", "tabulate", "typer"):
        grid(f"open({str(folder / 'ran')!r}, 'a').write({name!r})", f"{name}.py")
    command = [sys.executable, "-m", "tdjunta", "sweep", "grid.toml", "--out", "out"]
    subprocess.run(command, cwd=folder, check=True)
    assert len(tj.load_runs(folder / "out")) == 1 and not (folder / "ran").exists()


def test_a_finished_run_is_known_by_its_settings_and_not_its_name(grid, tmp_path):
    path = grid("method = 'explicit'\ndim = 8\nsteps = 40\nvary.seed = [0, 1]")
    sweep(path, out := tmp_path / "out")
    first, second = sorted(out.iterdir())
    shutil.move(first, out / "renamed.npz")
    assert sweep(path, out) == [] and len(os.listdir(out)) == 2
    shutil.move(out / "renamed.npz", second)  # seed 0 now has the name of seed 1, which is gone
    assert sweep(path, out) == []
    assert sorted(run.config["seed"] for run in tj.load_runs(out)) == [0, 1]


DRAWN = """
import numpy as np, tdjunta as tj
fixed, rng = np.random.normal(size=4), np.random.default_rng(0)

def target(dim):
    return tj.Junta(fixed + rng.normal(size=4), dim=dim)

class Source(tj.Uniform):
    def stream(self, seed=0):
        while True:
            yield np.random.choice([-1, 1], (3, self.dim))

def noisy(out, y):
    return (out - y + rng.normal())[1:] ** 2
"""


def test_what_a_module_draws_depends_on_no_other_run(grid, tmp_path):
    grid(DRAWN, "drawn.py")
    text = "target = 'drawn:target'\ndata = 'drawn:Source'\ndim = 6\nwidths = [4]\nsteps = 20\n"
    text += "backend = 'ensemble'\n"
    assert sweep(grid(f"{text}vary.seed = [0, 1]"), tmp_path / "both") == []
    path = grid(f"{text}seed = 1")
    assert sweep(path, tmp_path / "one") == []
    flags = ["--target=drawn:target", "--data=drawn:Source", "--dim=6", "--widths=4", "--steps=20"]
    flags += ["--backend=ensemble"]
    command = [sys.executable, "-m", "tdjunta", "train", *flags, "--seed=1", "--out=../cli/a.npz"]
    subprocess.run(command, cwd=path.parent, check=True)
    first, *others = (tj.load_runs(tmp_path / out, seed=1)[0] for out in ("both", "one", "cli"))
    for run in others:
        np.testing.assert_allclose(run.history["test_mse"], first.history["test_mse"], rtol=1e-5)


def test_a_folder_is_not_resumed_without_a_state_that_the_code_kept(grid, tmp_path, assert_same):
    grid(DRAWN, "drawn.py")
    text = f"{NETWORK}widths = [4]\nloss = 'drawn:noisy'\n"
    assert sweep(grid(f"{text}steps = 10"), tmp_path / "short", save_model=True) == []
    assert sweep(grid(f"{text}steps = 20\nresume = '../short'"), tmp_path / "long") == []
    assert sweep(grid(f"{text}steps = 20"), tmp_path / "whole") == []
    assert_same(tmp_path / "long", tmp_path / "whole", 1)
