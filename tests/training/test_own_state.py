"""Code that keeps a state of its own is resumed to the uninterrupted result, or is refused."""

import random

import numpy as np
import pytest
import torch
from torch import nn

import tdjunta as tj

F, WALK = tj.majority(3, 5), tj.LazyWalk(5, 0.9)
SMALL = {"widths": (6,), "lr": 0.05, "eval_every": 5, "test_size": 64}
SMALL |= {"device": "cpu", "progress": False}
CALLS = []


def train(steps, f=F, **settings):
    return tj.train(f, WALK, steps=steps, **SMALL | settings)


class Noisy:
    def __init__(self, draw):
        self.draw = draw

    def __call__(self, out, y):
        return (out - y + self.draw())[1:] ** 2


def with_generator(make, draw):
    def loss(out, y):
        return (out - y + draw(generator))[1:] ** 2

    generator = make()
    return {"loss": loss}


def warming(out, y):
    CALLS.append(1)
    return len(CALLS) / 20 * (out - y)[1:] ** 2


class Annealed(nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += self.training
        return super().forward(x) * self.calls / 20


class Watched(nn.Linear):
    def forward(self, x):
        self.last = super().forward(x)
        return self.last


def slowing(weights, lr):
    calls = [0]

    class Slowing(torch.optim.SGD):
        def step(self):
            calls[0] += 1
            self.param_groups[0]["lr"] = lr / calls[0]
            super().step()

    return Slowing(weights, lr)


def distance():
    first = {}

    def measure(model):
        weight = model[0].weight.detach()
        return {"moved": (weight - first.setdefault("weight", weight.clone())).norm()}

    return {"measure": measure}


STATEFUL = {
    "NumPy's generator": lambda: with_generator(
        lambda: np.random.default_rng(0), lambda rng: rng.normal()
    ),
    "Python's": lambda: with_generator(lambda: random.Random(0), random.Random.random),
    "torch's": lambda: with_generator(torch.Generator, lambda g: torch.rand((), generator=g)),
    "an attribute": lambda: {"loss": Noisy(lambda rng=np.random.default_rng(0): rng.normal())},  # noqa: B008
    "a global": lambda: CALLS.clear() or {"loss": warming},
    "a model's counter": lambda: {"model": lambda dim: Annealed(dim, 1)},
    "an optimizer's closure": lambda: {"optimizer": slowing},
    "a measure's closure": distance,
}


@pytest.mark.parametrize("name", STATEFUL)
def test_a_file_is_not_resumed_without_the_state(tmp_path, name):
    tj.save_run(train(10, **STATEFUL[name]()), tmp_path / "a.npz", model=True)
    settings = STATEFUL[name]()
    with pytest.raises(ValueError, match=f"state that the {next(iter(settings))} changed"):
        train(20, resume=tmp_path / "a.npz", **settings)


def test_the_very_object_goes_on_and_is_still_known_to_have_a_state(tmp_path):
    resumed = train(20, resume=train(10, **distance()))
    np.testing.assert_equal(resumed.history, train(20, **distance()).history)
    tj.save_run(resumed, tmp_path / "a.npz", model=True)
    with pytest.raises(ValueError, match="state that the measure changed"):
        train(30, resume=tmp_path / "a.npz", **distance())


@pytest.mark.parametrize(
    "settings",
    [
        {"schedule": lambda steps: np.random.rand(len(steps))},  # noqa: NPY002
        {"loss": Noisy(random.random)},
        {"model": lambda dim: nn.Sequential(nn.Linear(dim, 4), nn.BatchNorm1d(4), Watched(4, 1))},
    ],
)
def test_global_generators_buffers_and_kept_outputs_are_resumed(tmp_path, settings):
    tj.save_run(train(10, **settings), tmp_path / "a.npz", model=True)
    resumed = train(20, resume=tmp_path / "a.npz", **settings)
    np.testing.assert_equal(resumed.history, train(20, **settings).history)


@pytest.mark.filterwarnings("ignore:the support found")
def test_the_explicit_learner_seeds_a_target_that_draws():
    class Unreliable(tj.Junta):
        def __call__(self, x):
            return super().__call__(x) + np.random.rand(len(x))  # noqa: NPY002

    runs = [tj.explicit(Unreliable([1, -1], dim=2), steps=50, seed=s) for s in (0, 0, 1)]
    first, again, other = (run.history["test_mse"][-1] for run in runs)
    assert first == again != other


def test_a_run_that_was_tested_on_other_points_is_not_resumed(tmp_path):
    """As is a run of 0.1.0 on a chain, whose test points were neighbours."""
    earlier = train(10, test_source=WALK)
    earlier._checkpoint["test_source"] += 1
    with pytest.raises(ValueError, match="test_source must give the points"):
        train(20, resume=earlier)
