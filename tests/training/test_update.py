"""The update that autograd defines, against torch's own groups and schedulers."""

import inspect
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import tdjunta as tj
from tdjunta import _settings
from tdjunta._objects import progress

F, WALK, STEPS = tj.majority(3, 5), tj.LazyWalk(5, 0.9), 12
SMALL = {"widths": (6, 4), "lr": 0.05, "test_size": 64, "device": "cpu", "progress": False}
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    partial(torch.optim.SGD, momentum=0.7): partial(torch.optim.SGD, momentum=0.7),
    torch.optim.AdamW: torch.optim.AdamW,
}


def train(f=F, source=WALK, **changes):
    return tj.train(f, source, **SMALL | {"backend": "autograd"} | changes)


def weights(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach().numpy()


def slower(steps):
    return 1 / (1 + steps / 3)


def by_hand(activation, optimizer, first_lr, last_lr, weight_decay, schedule, batch_size):
    """Training with the logistic loss, as a user of torch would write it."""
    model = tj.mlp(5, (6, 4))
    act = (lambda z: z) if activation == "identity" else getattr(torch, activation)
    groups = [{"params": layer.parameters()} for layer in model[::2]]
    for group, lr in zip(groups, (first_lr, None, last_lr), strict=True):
        group["lr"] = 0.05 if lr is None else lr
    if weight_decay is not None:
        for group, decay in zip(groups, np.broadcast_to(weight_decay, 3), strict=True):
            group["weight_decay"] = float(decay)
    optimiser = OPTIMIZERS[optimizer](groups, 0.05)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, schedule or (lambda step: 1))
    x = WALK.sample(STEPS * batch_size + 1)[1:]
    x, y = torch.tensor(x).float(), torch.tensor(F(x)).float()
    for rows, labels in zip(x.split(batch_size), y.split(batch_size), strict=True):
        optimiser.zero_grad()
        out = model[4](act(model[2](act(model[0](rows)))))[:, 0]
        nn.functional.soft_margin_loss(out, labels).backward()
        optimiser.step()
        scheduler.step()
    return weights(model)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.fixed_dictionaries(
        {
            "activation": st.sampled_from(["relu", "tanh", "square", "identity"]),
            "optimizer": st.sampled_from(list(OPTIMIZERS)),
            "first_lr": st.sampled_from([None, 0, 0.05, 0.1]),
            "last_lr": st.sampled_from([None, 0, 0.1, 0.02]),
            "weight_decay": st.sampled_from([None, 0, 0.3, (0.0, 1.0, 2.0)]),
            "schedule": st.sampled_from([None, slower]),
            "batch_size": st.sampled_from([1, 3]),
        }
    )
)
def test_any_mix_of_settings_is_what_torch_does(mix):
    expected = by_hand(**mix)
    run = train(steps=STEPS, eval_every=5, loss=tj.LogisticLoss(), **mix)
    np.testing.assert_allclose(weights(run.model), expected, atol=2e-5)
    model, x = tj.mlp(5, (6, 4), activation=mix.pop("activation")), WALK.sample(STEPS * 3 + 1)
    x = x[: STEPS * mix["batch_size"] + 1]
    tj.sgd(model, x, F(x), lr=0.05, loss=tj.LogisticLoss(), backend="autograd", **mix)
    np.testing.assert_allclose(weights(model), expected, atol=2e-5)


def test_the_last_layer_alone_can_train():
    start, run = tj.mlp(5, (6, 4)), train(steps=9, lr=0, last_lr=0.1, weight_decay=0.5)
    np.testing.assert_array_equal(weights(run.model[:4]), weights(start[:4]))
    assert (weights(run.model[4]) != weights(start[4])).any()


def test_decay_reaches_the_columns_that_did_not_flip():
    x, model = np.ones((4, 5)), tj.mlp(5, (6,))
    expected = model[0].weight.detach() * 0.9**3
    tj.sgd(model, x, F(x), lr=0.1, weight_decay=1, update="flipped", backend="autograd")
    np.testing.assert_allclose(model[0].weight.detach(), expected, rtol=1e-6)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_schedule_goes_on_from_where_the_run_stood(tmp_path, optimizer):
    mix = {"schedule": slower, "optimizer": optimizer, "last_lr": 0.01, "weight_decay": [0, 1, 0]}
    tj.save_run(train(steps=7, **mix), tmp_path / "a.npz", model=True)
    run = train(steps=20, resume=tmp_path / "a.npz", schedule=slower)
    np.testing.assert_array_equal(weights(run.model), weights(train(steps=20, **mix).model))


def test_a_budget_in_samples_is_never_exceeded():
    run = train(samples=103, batch_size=4, eval_every=10)
    assert (run.config["samples"], run.config["steps"]) == (103, 25)
    assert [row["samples"] for row in tj.records(run)] == [0, 40, 80, 100]
    assert train(samples=200, resume=run).history["step"][-1] == 50


def test_a_run_stops_at_the_first_evaluation_that_is_accurate_enough():
    mix = {"batch_size": 4, "lr": 0.3, "steps": 300, "eval_every": 10}
    whole, run = train(**mix), train(**mix, stop_accuracy=0.9)
    first = np.flatnonzero(whole.history["test_accuracy"] >= 0.9)[0]
    assert first > 0 and (run.status, run.history["step"][-1]) == ("stopped", 10 * first)
    assert tj.samples_to(whole, accuracy=0.9) == tj.samples_to(run, accuracy=0.9) == 40 * first


def test_one_line_says_what_sent_a_run_to_autograd(capsys, monkeypatch):
    def own_loss(out, y):
        return (out - y)[1:].abs()

    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    progress.say_once.cache_clear()
    train(steps=2, loss=own_loss)
    assert capsys.readouterr().err == ""
    for _ in range(2):
        train(steps=2, loss=own_loss, backend="auto")
    (line,) = capsys.readouterr().err.splitlines()
    assert "autograd" in line and "own_loss" in line


@pytest.mark.parametrize("name", [*_settings.LEARNERS.values(), "noisy_sgd"])
def test_a_learner_documents_and_checks_each_setting(name):
    learner = getattr(tj, name)
    explained = _settings.documented(learner) | _settings.documented(tj.train)
    assert inspect.signature(learner).parameters.keys() <= explained.keys()
    for key in _settings.parameters(learner).keys() - {"device"}:
        with pytest.raises(ValueError, match=f"^{key} must"):
            _settings.Settings(learner, {key: object()})


def test_sgd_takes_every_setting_of_the_update_with_trains_default():
    ours, trains = (_settings.parameters(learner) for learner in (tj.sgd, tj.train))
    assert ours.keys() - {"backend"} == trains.keys() - _settings._BESIDE_THE_STEP
    assert all(ours[key].default == trains[key].default for key in ours)


def test_a_misspelt_keyword_names_train():
    with pytest.raises(TypeError, match=r"^train\(\) got an unexpected keyword argument 'rl'"):
        train(rl=0.1)


def scheduled(parameters, lr):
    optimiser = torch.optim.SGD(parameters, lr)
    torch.optim.lr_scheduler.StepLR(optimiser, 3)
    return optimiser


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"activation": "Tanh"}, "activation must be one of relu, .*did you mean 'tanh'"),
        ({"activation": "tanh", "model": partial(tj.mlp, widths=[2])}, "activation must be left"),
        ({"last_lr": -1}, "last_lr must be a number in"),
        ({"lr": 0}, "lr must be above 0 unless"),
        ({"widths": [3], "first_lr": 0, "last_lr": 0}, "must leave a layer to train"),
        ({"model": lambda dim: nn.Linear(dim, 1), "first_lr": 1, "last_lr": 2}, "must agree"),
        ({"weight_decay": -1}, "weight_decay must be a number in"),
        ({"weight_decay": "0.1"}, "weight_decay must be a number in"),
        ({"weight_decay": (0, 1)}, "one for each of the 3 layers, got"),
        ({"weight_decay": 1, "optimizer": torch.optim.Rprop}, "Rprop has none"),
        ({"schedule": 0.5}, "schedule must be a function"),
        ({"schedule": lambda: 1}, "cannot be called with steps"),
        ({"schedule": lambda steps: 1 - steps}, "schedule's factors must be .* got -"),
        ({"schedule": lambda steps: steps * np.nan}, "schedule's factors must be finite"),
        ({"schedule": lambda step: 1 if step < 2 else 0}, "must map an array.*np.vectorize"),
        ({"schedule": lambda steps: [1, 1]}, "a factor for each of 5 steps"),
        ({"schedule": slower, "optimizer": scheduled}, "has a scheduler"),
        ({"samples": 9}, "steps must be left out when samples is given"),
        ({"samples": 3, "batch_size": 4}, "samples must be an integer of at least 4"),
        ({"stop_accuracy": 90}, r"stop_accuracy must be a number in \[0, 1\]"),
    ],
)
def test_mistakes_are_named(bad, message):
    with pytest.raises(ValueError, match=message):
        train(steps=5, eval_every=5, **bad)
