"""The gated network's compiled step is SGD, and its runs behave like the other learners'."""

import numpy as np
import pytest
import torch

import tdjunta as tj
from tdjunta._objects.gated import GatedNetwork

FAST = {"gate_lr": 0.3, "memory_lr": 0.02, "lr": 0.03, "decay": 0.2, "init_scale": 0.3}


def by_autograd(f, source, steps, neurons, gate_lr, memory_lr, lr, decay, init_scale):
    model = GatedNetwork(f.dim, neurons, f.k, init_scale)
    own = {"gates": (gate_lr, 0), "memory": (memory_lr, decay)}
    x, losses = source.sample(steps + 1)[1:], []
    for point, label in zip(torch.tensor(x), f(x), strict=True):
        loss = (model(point) - label) ** 2 / 2
        slopes = torch.autograd.grad(loss, list(model.parameters()))
        with torch.no_grad():
            for (name, weight), slope in zip(model.named_parameters(), slopes, strict=True):
                rate, lost = own.get(name, (lr, 0))
                weight -= rate * slope + lost * weight
        losses.append(loss.item())
    return model, np.mean(losses)


@pytest.mark.parametrize(
    ("source", "neurons", "changes"),
    [
        (tj.LazyWalk(12, 0.9), 8, {}),
        (tj.LazyWalk(12, 0.9), 0, {}),
        (tj.LazyWalk(12, 0.5), 8, {"decay": 0.0, "init_scale": 0.9}),
        (tj.LazyWalk(12, 1.0), 8, {"decay": 1.0, "init_scale": 0.9}),
        (tj.ResamplingWalk(12, 0.2), 8, {}),
        (tj.Uniform(12), 8, {"init_scale": 1.2}),
    ],
)
def test_the_compiled_step_is_autograds(source, neurons, changes):
    f, rates = tj.Junta([1, -1, -0.5, 1], (3, 7), 12), FAST | changes
    run = tj.gated(f, source, steps=500, eval_every=500, neurons=neurons, progress=False, **rates)
    model, loss = by_autograd(f, source, 500, neurons, **rates)
    assert model.gates.abs().max() > 1  # so a gate has opened
    for name, weight in model.state_dict().items():
        np.testing.assert_allclose(run.model.state_dict()[name], weight, atol=1e-7, err_msg=name)
    assert run.history["train_loss"][-1] == pytest.approx(loss)


def test_tiny_gates_keep_their_relative_precision_over_many_folds():
    f, walk, rates = tj.parity(3, 30), tj.LazyWalk(30, 0.9), FAST | {"init_scale": 1e-60}
    run = tj.gated(f, walk, steps=1500, eval_every=700, neurons=0, progress=False, **rates)
    model, _ = by_autograd(f, walk, 1500, 0, **rates)
    np.testing.assert_allclose(run.model.gates.detach(), model.gates.detach(), rtol=1e-8)


def test_the_module_is_its_formula():
    model, x = GatedNetwork(4, 3), tj.cube(4)
    with torch.no_grad():
        model.gates[:], model.memory[:] = torch.tensor([0.5, 1.25, -1.5, 3]), 2
        model.offset += 1
    weight, bias, readout = (w.detach().numpy() for w in (model.weight, model.bias, model.readout))
    hidden = np.maximum(x * [0, 0.25, 0.5, 1] @ weight + bias, 0)
    expected = x @ [1, 2.5, -3, 6] + hidden @ readout + 1
    np.testing.assert_allclose(model(torch.tensor(x)).detach(), expected)


@pytest.mark.parametrize("f", [tj.parity(5, 2000), tj.parity(15, 2000), tj.seven_junta(2000)])
def test_the_gates_alone_find_the_support_with_wrong_labels(f):
    run = tj.gated(f, tj.LazyWalk(2000, 0.9), neurons=0, label_noise=0.1, progress=False)
    assert sorted(run.model.gates.abs().argsort()[-f.k :].tolist()) == list(f.support)


def test_the_defaults_learn_from_the_walk_and_not_from_independent_samples():
    walk, iid = (
        tj.gated(tj.parity(5, 100), source, samples=50_000, stop_accuracy=0.97, progress=False)
        for source in (tj.LazyWalk(100, 0.9), tj.Uniform(100))
    )
    assert walk.status == "stopped"
    assert iid.history["step"][-1] == 50_000 and iid.history["test_accuracy"].max() < 0.55


@pytest.mark.parametrize("neurons", [0, 8])
def test_a_saved_run_predicts_as_before(tmp_path, neurons):
    run = tj.gated(tj.parity(2, 6), tj.LazyWalk(6, 0.9), neurons=neurons, progress=False)
    tj.save_run(run, tmp_path / "run.npz", model=True)
    (saved,) = tj.load_runs(tmp_path)
    assert saved.config == run.config
    np.testing.assert_array_equal(saved.predict(tj.cube(6)), run.predict(tj.cube(6)))


def test_it_is_a_grids_method(tmp_path):
    (tmp_path / "grid.toml").write_text('method = "gated"\ndim = 20\nsamples = 3e3\nseed = 4')
    tj.sweeps.sweep(tmp_path / "grid.toml", tmp_path / "out")
    (stored,) = tj.load_runs(tmp_path / "out")
    direct = tj.gated(tj.parity(5, 20), tj.LazyWalk(20, 0.9), samples=3000, seed=4, progress=False)
    assert stored.config == direct.config
    np.testing.assert_array_equal(stored.history["test_mse"], direct.history["test_mse"])


def test_divergence_is_reported():
    with pytest.raises(tj.DivergenceError, match="memory_lr"):
        tj.gated(tj.parity(2, 6), tj.LazyWalk(6, 0.9), memory_lr=50, progress=False)


@pytest.mark.parametrize(
    "bad",
    [
        {"neurons": -1},
        {"decay": 1.5},
        {"gate_lr": 0},
        {"init_scale": 0},
        {"steps": 5, "samples": 6},
    ],
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        tj.gated(tj.parity(2, 6), tj.LazyWalk(6, 0.9), **bad)


def test_without_the_compiler_it_is_refused_in_one_line(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    with pytest.raises(ValueError, match="NUMBA_DISABLE_JIT"):
        tj.gated(tj.parity(2, 4), tj.LazyWalk(4, 0.9), progress=False)
