"""A gated network, trained jointly on the square loss."""

import math
from collections.abc import Callable
from typing import Any

from tdjunta._objects.runs import Run
from tdjunta._settings import FLIP_PROBS, Settings
from tdjunta.junta import Junta
from tdjunta.walks import Source


def gated(
    f: Junta,
    source: Source,
    *,
    neurons: int = 64,
    gate_lr: float | None = None,
    memory_lr: float | None = None,
    lr: float | None = None,
    decay: float | None = None,
    init_scale: float | None = None,
    steps: int | None = None,
    samples: int | None = None,
    label_noise: float = 0.0,
    stop_accuracy: float | None = None,
    measure: Callable[..., Any] | None = None,
    eval_every: int | None = None,
    test_size: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Run:
    """Train all of a gated network at once, by SGD on the square loss at batch size 1.

    Each input has a gate and a memory, and the network adds up ``gate * memory * input``. A ReLU
    layer sees the inputs whose gates have grown past 1. Only the memory decays. On the walk, the
    cost of a step grows with the number of open gates, and not with the dimension.

    The defaults suit labels of size 1. They use the dimension ``d``, the size ``k`` of the support,
    and the source's flip probability ``p``, or 0.9 if it has none. Below, ``r = 2p / (d + 4k)``.
    The arguments that are not listed are those of :func:`train`.

    Args:
        f: The target: a :class:`Junta`, and not recorded labels.
        neurons: The width of the ReLU layer. With 0 the gates train alone: they then find the
            support, but the network cannot fit the target.
        gate_lr: The rate of the gates. Default: ``8 r``.
        memory_lr: The rate of the memory. Default: ``0.15 r``.
        lr: The rate of the ReLU layer and the output. Default: ``3p / (d + 12k)``.
        decay: The share of the memory that is forgotten at each step. Default: ``k r``.
        init_scale: The first value of every gate. Default: ``(1 + d / 7) ** (-0.4k - 0.2)``.
        steps: The most updates to make. Default: ``1000 d``, or ``20 k d`` with no neurons.
        eval_every: The steps between evaluations. Default: a hundredth of steps, or a tenth with
            no neurons.
        test_size: The number of test points. Default: ``2**23 / d``, but at most 8192, and at least
            256 if there are neurons.

    Returns:
        A run with the history of :func:`train`. Its model is a torch module, and ``model.gates``
        has one weight for each coordinate. In its config, a default that depends on ``d`` is None.

    Raises:
        DivergenceError: If a loss or a weight stops being finite.

    Example:
        >>> import tdjunta as tj
        >>> f, walk = tj.parity(5, 1000), tj.LazyWalk(1000, 0.9)
        >>> run = tj.gated(f, walk, label_noise=0.1, stop_accuracy=0.99, progress=False)
        >>> run.status, sorted(run.model.gates.abs().argsort()[-5:].tolist())
        ('stopped', [0, 1, 2, 3, 4])
    """
    s = Settings(gated, locals())
    from tdjunta._learning.trial import run_alone  # a signature can be read without loading torch

    return run_alone(f, source, with_defaults(s, f, source), None, progress)


def with_defaults(s: Settings, f: Junta, source: Source) -> Settings:
    """The settings, with those that depend on the problem worked out."""
    p, d, k = s.config(f, source)["flip_prob"] or FLIP_PROBS["gated"], f.dim, max(f.k, 1)
    r = 2 * p / (d + 4 * k)  # the walk's gap, held down where a small d would make steps unstable
    defaults = {
        "gate_lr": 8 * r,
        "memory_lr": 0.15 * r,
        "lr": 3 * p / (d + 12 * k),
        "decay": k * r,
        "init_scale": math.pow(1 + d / 7, -0.4 * k - 0.2),
        "steps": (steps := s.steps or (1000 if s.neurons else 20 * k) * d),
        "eval_every": math.ceil(steps / (100 if s.neurons else 10)),
        "test_size": min(max(2**23 // d, 256 if s.neurons else 1), 8192),
    }
    vars(s).update({key: value for key, value in defaults.items() if getattr(s, key) is None})
    return s
