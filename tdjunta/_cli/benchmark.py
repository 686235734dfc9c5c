"""What a sample costs under each recipe, beside a jitted JAX scan of the same update."""

import importlib.util
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from tdjunta._backends import start
from tdjunta._backends.member import Block, Member
from tdjunta._backends.recipe import Recipe
from tdjunta._learning.train import train
from tdjunta._learning.trial import Trial
from tdjunta._objects import losses
from tdjunta._settings import Settings
from tdjunta.junta import parity
from tdjunta.walks import LazyWalk, Uniform

DIM, DIMS = 64, (100, 100_000)
SHALLOW, DEEP = (128,), (128, 128, 32)
_TURN = 0.05  # the least seconds in a timing
Work = Callable[[], int]  # trains, and returns on how many samples

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    **{f"batch {size}": {"batch_size": size} for size in (4, 16, 256, 4096)},
    "frozen first layer": {"first_lr": 0.0},
    "weight decay": {"weight_decay": 0.01},
    "schedule": {"schedule": lambda step: 1 / (1 + step / 10**7)},
    "flipped rule": {"update": "flipped"},
    **{name: {"activation": name} for name in ("tanh", "square", "identity")},
    "hinge loss": {"loss": losses.HingeLoss()},
    "logistic loss": {"loss": losses.LogisticLoss()},
    "momentum": {"optimizer": partial(torch.optim.SGD, momentum=0.9)},
    "Adam": {"optimizer": "adam"},
    "AdamW": {"optimizer": torch.optim.AdamW},
    "tanh, batch 16": {"activation": "tanh", "batch_size": 16},
    "Adam, batch 16": {"optimizer": "adam", "batch_size": 16},
    **{f"i.i.d., batch {size}": {"batch_size": size, "iid": True} for size in (1, 16, 256, 4096)},
}


def trial(dim: int, widths: Sequence[int], iid: bool = False, **settings: Any) -> Trial:
    """A run whose rate is so low that its units stay as active as they began."""
    own = {"widths": widths, "lr": 1e-3 / dim**1.5, "test_size": 1, "device": "cpu"} | settings
    source = Uniform(dim) if iid else LazyWalk(dim, 0.9)
    return Trial(parity(5, dim), source, Settings(train, own))


def ours(run: Trial) -> Work:
    """A block of the training loop, which includes drawing and labelling the points."""
    engine, size = start(run.backend, [run.member]), run.settings.batch_size
    steps = max(min(engine.block, run.feed.most // size), 1)
    return lambda: size * engine.advance([run.next_block(steps)]).size


def scan(member: Member, block: Block) -> Callable[[], Any]:
    """The block's steps as one jitted ``lax.scan``, given its rows. A call returns the weights."""
    import jax
    import jax.numpy as jnp

    recipe, size = Recipe(member), member.settings.batch_size
    rules = [rule for rule in recipe.rules() for _ in ("weight", "bias")]
    activations = {"relu": jax.nn.relu, "tanh": jnp.tanh, "square": jnp.square}

    def loss(weights: Any, x: Any, y: Any) -> Any:
        for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
            z = x @ matrix + bias
            x = activations[recipe.activation](z) if recipe.activation in activations else z
        if recipe.loss == "td":
            return member.settings.loss(z[:, 0], y).mean()
        margin = z[:, 0] * y
        own = {"hinge": jax.nn.relu(1 - margin), "logistic": jax.nn.softplus(-margin)}
        return own.get(recipe.loss, (z[:, 0] - y) ** 2 / 2).mean()

    def update(r: Any, w: Any, g: Any, m: Any, v: Any, factor: Any, t: Any) -> Any:
        g = g + r.decay * w if r.decay else g
        if r.adam:
            m, v = r.momentum * m + (1 - r.momentum) * g, r.beta2 * v + (1 - r.beta2) * g * g
            g = m / (1 - r.momentum**t) / (jnp.sqrt(v / (1 - r.beta2**t)) + r.eps) + r.decoupled * w
        elif r.momentum:
            g = m = r.momentum * m + g
        return w - r.lr * factor * g if r.lr else w, m, v

    def step(state: Any, batch: Any) -> Any:
        (weights, *moments), (x, y, *numbers) = state, batch
        read = slice(recipe.loss != "td", None)  # only the TD loss needs the first row
        gradients = jax.grad(loss)(weights, x[read], y[read])
        if recipe.flipped:
            gradients[0] *= (x[1:] != x[:-1]).any(axis=0)[:, None]
        parts = zip(rules, weights, gradients, *moments, strict=True)
        return [*map(list, zip(*(update(*part, *numbers) for part in parts), strict=True))], None

    starts = np.arange(0, len(block.y) - 1, size)
    points, windows = block.x, starts[:, None] + np.arange(size + 1)
    rows = points if isinstance(points, np.ndarray) else points.rows()
    factors = np.ones(len(starts)) if block.factors is None else block.factors
    on_cpu = partial(jax.device_put, device=jax.devices("cpu")[0])
    data = rows[windows], block.y[windows], factors, starts / size + 1
    batches = on_cpu([part.astype(np.float32) for part in data])
    weights = [weight.detach().numpy().T.copy() for weight in member.model.parameters()]
    start = on_cpu([weights, *[[0 * weight for weight in weights]] * 2])
    compiled = jax.jit(lambda state, batches: jax.lax.scan(step, state, batches)[0][0])
    return lambda: jax.block_until_ready(compiled(start, batches))


def theirs(run: Trial, samples: int) -> Work:
    size = run.settings.batch_size
    steps = max(samples // size, 8)
    call = scan(run.member, run.next_block(steps))
    return lambda: call() and steps * size


def timed(contenders: Sequence[Work], repeats: int) -> list[float]:
    """The median microseconds of CPU time for a sample. The contenders take turns."""

    def turn(work: Work, seconds: float) -> float:
        start, samples = time.process_time(), work()
        while (spent := time.process_time() - start) < seconds:
            samples += work()
        return 1e6 * spent / samples

    for work in contenders:  # to compile, and to fill the caches
        work()
    turns = [[turn(work, _TURN) for work in contenders] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def _speed(widths: Sequence[int], settings: dict[str, Any], samples: int, repeats: int) -> str:
    """Our time, the scan's, and their ratio."""
    contenders = [ours(trial(DIM, widths, **settings))]
    if not importlib.util.find_spec("jax"):
        return f"{timed(contenders, repeats)[0]:9.2f}{'':16}"
    own, peer = timed([*contenders, theirs(trial(DIM, widths, **settings), samples)], repeats)
    target = 2 if settings.get("batch_size", 1) <= 16 else 1
    return f"{own:9.2f}{peer:8.2f}{peer / own:7.1f}{' *'[peer / own < target]}"


def _scaling(settings: dict[str, Any], repeats: int) -> str:
    """What the larger dimension costs: in time beside the smaller, and in copies of the model."""
    small, large = (trial(dim, SHALLOW, **settings) for dim in DIMS)
    contenders, moments = [ours(small)], len(Recipe(large.member).rules()[0].moments)
    tracemalloc.start()  # which sees NumPy's arrays, and so all that the fused back end holds
    contenders.append(ours(large))
    contenders[1]()
    copies = tracemalloc.get_traced_memory()[1] / (4 * SHALLOW[0] * DIMS[1])
    tracemalloc.stop()
    memory = f"{copies:8.1f}{' *'[copies > moments + 1.5]}"
    if moments:  # a step moves every weight
        return f"{'':10}{memory}"
    low, high = timed(contenders, repeats)
    return f"{high / low:9.1f}{' *'[high / low > 2]}{memory}"


def table(widths: Sequence[int], samples: int, repeats: int) -> Iterator[str]:
    """The table's lines, each as soon as it is measured."""
    shapes = "".join(f"{'widths ' + ','.join(map(str, w)):>24} " for w in (SHALLOW, DEEP))
    yield f"{f'µs a sample, d = {DIM}':20}{shapes}{f'd = {DIMS[1]:,}':>18}"
    yield f"{'':20}{'     ours    scan  ratio ' * 2}{f'/ d={DIMS[0]}':>9}{'copies':>9}"
    for name, settings in VARIANTS.items():
        speeds = "".join(_speed(shape, settings, samples, repeats) for shape in (SHALLOW, DEEP))
        yield f"{name:20}{speeds}{'' if 'iid' in settings else _scaling(settings, repeats)}"
    for size in 1, 16, 256:
        name = f"widths {','.join(map(str, widths))}, batch {size}"
        yield f"{name:45}{_speed(widths, {'batch_size': size}, samples // 4, repeats)}"
    slow = [ours(trial(DIM, shape, backend="autograd")) for shape in (SHALLOW, DEEP)]
    yield f"{'autograd':20}" + "".join(f"{t:9.2f}{'':16}" for t in timed(slow, repeats))
    yield "* misses its target: a ratio of 2 up to batch 16 and of 1 above; at most twice the time"
    yield "  at the larger d; one copy of the weights, and one for each moment, besides the model"
