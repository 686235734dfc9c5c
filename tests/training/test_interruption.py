"""An interrupted run, or one that saved its place, goes on to the uninterrupted result."""

import io
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tdjunta as tj
from tdjunta._learning.loop import run_together
from tdjunta._learning.trial import Trial
from tdjunta._settings import Settings

F, WALK = tj.majority(3, 5), tj.LazyWalk(5, 0.9)
SMALL = {"widths": (6,), "lr": 0.05, "steps": 40, "eval_every": 10, "test_size": 64}
SMALL |= {"device": "cpu", "stop_loss": 1e-9, "stop_window": 7}


def train(**settings):
    return tj.train(F, WALK, **SMALL | settings, progress=False)


def assert_same(run, whole):
    np.testing.assert_equal(
        (run.config, run.history, run.status, run.resumed_from),
        (whole.config, whole.history, whole.status, None),
    )
    assert all(map(torch.equal, run.model.parameters(), whole.model.parameters()))


class Tripwire:
    """A noisy loss, or a measure, that acts at one of its calls. It counts them in a stream."""

    def __init__(self, call=None, act=None):
        self.log, self.call, self.act = io.StringIO(), call, act

    def __call__(self, out, y=None):
        self.log.write(".")
        if self.log.tell() == self.call:
            self.act()
        return {"one": 1} if y is None else (out - y + torch.randn(()))[1:] ** 2


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def throw():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("key", "call", "act", "kind"),
    [
        ("loss", 3, ctrl_c, KeyboardInterrupt),
        ("loss", 19, ctrl_c, KeyboardInterrupt),
        ("measure", 3, ctrl_c, KeyboardInterrupt),
        ("measure", 3, throw, KeyboardInterrupt),
        ("measure", 5, throw, KeyboardInterrupt),
        pytest.param(
            *("loss", 12, terminate, SystemExit),
            marks=pytest.mark.skipif(sys.platform == "win32", reason="it cannot be caught there"),
        ),
    ],
)
def test_an_interruption_carries_a_run_that_can_be_finished(tmp_path, key, call, act, kind):
    handlers = [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))]
    with pytest.raises(kind) as caught:
        train(**{key: Tripwire(call, act)}, backend="autograd")
    assert [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))] == handlers
    assert caught.value.run.status == "interrupted"
    tj.save_run(caught.value.run, tmp_path / "a.npz", model=True)
    whole = train(**{key: Tripwire()}, backend="autograd")
    for earlier in (caught.value.run, tmp_path / "a.npz"):
        assert_same(tj.train(F, WALK, resume=earlier, **{key: Tripwire()}, progress=False), whole)


def test_a_second_ctrl_c_acts_at_once_and_keeps_only_the_history():
    loss = Tripwire(12, lambda: (ctrl_c(), ctrl_c()))
    with pytest.raises(KeyboardInterrupt) as caught:
        train(loss=loss)
    run = caught.value.run
    assert (loss.log.tell(), run.history["step"].tolist(), run.model) == (12, [0, 10], None)


def test_a_handler_that_raises_nothing_lets_the_run_go_on():
    heard = []
    before = signal.signal(signal.SIGINT, lambda *_: heard.append("it"))
    try:
        run = train(loss=Tripwire(12, ctrl_c))
    finally:
        signal.signal(signal.SIGINT, before)
    assert heard == ["it"]
    assert_same(run, train(loss=Tripwire()))


def test_a_run_on_another_thread_needs_no_signals():
    with ThreadPoolExecutor(1) as pool:
        assert_same(pool.submit(train, backend="autograd").result(), train(backend="autograd"))


@pytest.mark.parametrize(
    "settings",
    [
        {"label_noise": 0.2},
        {"eval_every": None, "steps": 303, "stop_window": 101},
        {"optimizer": "adam", "batch_size": 3},
        {"optimizer": "adam", "backend": "autograd"},
        {"schedule": np.cbrt, "lr": 0.01, "weight_decay": 0.5},
        {"backend": "ensemble", "batch_size": 2},
    ],
)
def test_each_saved_place_leads_to_the_uninterrupted_run(tmp_path, settings):
    paths, record, whole = [], Settings(tj.train, SMALL | settings), train(**settings)

    def pause(index, run):
        paths.append(tmp_path / f"{len(paths)}.npz")
        tj.save_run(run, paths[-1], model=True)

    ((_, watched),) = run_together([Trial(F, WALK, record)], pause=pause, pause_seconds=0)
    assert_same(watched, whole)
    assert len(paths) >= 8
    for path in paths[:: len(paths) // 4]:
        assert_same(train(**settings, resume=path), whole)


def test_a_saved_place_beyond_the_sources_first_block_is_exact_too(tmp_path):
    settings = {"steps": 50_000, "batch_size": 3, "eval_every": 24_000, "stop_loss": None}
    paths = []

    def pause(index, run):
        paths.append(tmp_path / f"{len(paths)}.npz")
        tj.save_run(run, paths[-1], model=True)

    trial = Trial(F, WALK, Settings(tj.train, SMALL | settings))
    ((_, whole),) = run_together([trial], pause=pause, pause_seconds=0)
    assert len(paths) > 3
    for path in paths:
        assert_same(train(**settings, resume=path), whole)


def test_an_interruption_of_algorithm_1_carries_its_history():
    class Stopping:
        dim = 5

        def stream(self, seed=0):
            yield WALK.sample(130, seed)
            throw()

    settings = {"neurons": 4, "batch_size": 100, "eval_every": 20, "device": "cpu"}
    with pytest.raises(KeyboardInterrupt) as caught:
        tj.layerwise(F, Stopping(), **settings)
    run, whole = caught.value.run, tj.layerwise(F, WALK, **settings, phase2_steps=20)
    np.testing.assert_equal((run.status, run.history), ("interrupted", whole.history))
