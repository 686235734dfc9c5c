"""The paper's experiment: all layers of a network trained online, and tested as it goes.

A ``Trial`` pairs the settings with a network and its data, and ``loop.py`` feeds it to a back end:
by default the compiled kernel. ``_backends/autograd.py`` defines the update that each must make.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, ParamSpec

from numpy.typing import ArrayLike

from tdjunta._learning import resuming
from tdjunta._objects.losses import Loss, TDLoss
from tdjunta._objects.runs import Run
from tdjunta._settings import Settings
from tdjunta.junta import Junta
from tdjunta.walks import Source

Arguments = ParamSpec("Arguments")


def _inheriting(learner: Callable[Arguments, Run]) -> Callable[Arguments, Run]:
    """Fill in a resumed run's settings. Only a wrapper can tell which keywords were left out."""

    @wraps(learner)
    def wrapper(*positional: Any, **given: Any) -> Run:
        if given.get("resume") is not None:
            given["resume"] = earlier = resuming.load(given["resume"])
            source: Any = positional[1] if len(positional) > 1 else given.get("source")
            given = resuming.keywords(learner, earlier, source, given)
        return learner(*positional, **given)

    return wrapper


@_inheriting
def train(
    f: Junta | ArrayLike,
    source: Source | ArrayLike,
    *,
    widths: Sequence[int] = (512, 1024, 64),
    activation: str = "relu",
    model: Callable[..., Any] | None = None,
    loss: Loss = TDLoss(0.9),
    optimizer: str | Callable[..., Any] = "sgd",
    lr: float = 0.005,
    first_lr: float | None = None,
    last_lr: float | None = None,
    weight_decay: float | Sequence[float] | None = None,
    schedule: Callable[..., Any] | None = None,
    update: str = "all",
    batch_size: int = 1,
    steps: int | None = None,
    samples: int | None = None,
    label_noise: float = 0.0,
    stop_accuracy: float | None = None,
    stop_loss: float | None = None,
    stop_window: int = 1000,
    stop: Callable[..., Any] | None = None,
    track: Iterable[Iterable[int]] = (),
    measure: Callable[..., Any] | None = None,
    eval_every: int | None = None,
    test_source: Source | None = None,
    test_size: int = 8192,
    backend: str = "auto",
    device: str = "auto",
    seed: int = 0,
    resume: Run | str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Run:
    """Train a network on one trajectory, and test it as it goes. By default it is an :func:`mlp`.

    To learn from recorded rows ``x`` with their own labels ``y``, call ``train(y, x)``. It makes
    at most one pass over the first four fifths, and tests on rows spread over the last fifth.

    The run depends on its settings alone. Your code finds the global generators of torch, NumPy
    and Python seeded, and torch at its defaults. All of these are put back afterwards.

    Args:
        f: The target, or the labels of recorded rows.
        source: Where the points come from, or recorded rows of ±1 in time order.
        widths: The hidden layers.
        activation: "relu", "tanh", "square" or "identity".
        model: A function from dim to a torch module with one output, in place of widths. It is
            given seed too if it has an argument of that name.
        loss: Maps the predictions and labels of a step to its losses.
        optimizer: "sgd", "adam", or a function from the parameters and lr to a torch optimiser.
        lr: The learning rate.
        first_lr: The rate of the first layer's weights and biases; 0 freezes them. Default: lr.
        last_lr: The rate of the output layer; 0 freezes it. Default: lr.
        weight_decay: A number, or one for each layer that has weights. As in torch's optimisers,
            it reaches the biases too. Default: none, or the optimiser's own.
        schedule: A function from an array of steps, counted from 0, to the factor on every rate.
        update: "all", or "flipped", which zeroes the first layer's gradient in every column whose
            input did not change during the step.
        batch_size: The new samples in each update.
        steps: The most updates to make. Default: a million.
        samples: A budget in place of steps: as many whole batches as fit in it.
        label_noise: The chance that a training label is negated.
        stop_accuracy: Stop at the first evaluation whose test accuracy is at least this.
        stop_loss: Stop once the mean training loss over a window is below this.
        stop_window: The steps in a window. Windows do not overlap.
        stop: A function from the history to whether to stop, asked at each evaluation. At step 0
            the training loss is still NaN.
        track: Sets of coordinates whose Fourier coefficients to estimate on the test points.
        measure: A function from the model to a dict of numbers or arrays, which join the history
            at each evaluation. It must not change the model.
        eval_every: The steps between evaluations. Default: a hundredth of steps.
        test_source: A source whose law the test points follow. They are taken far enough apart to
            be nearly independent. Default: uniform points.
        test_size: The number of test points.
        backend: "fused", "ensemble", "autograd", or "auto": the first of these that applies. If
            that is autograd, one line on standard error says why.
        device: "cpu", "cuda", "cuda:N", or "auto": a card if there is one that torch can use,
            unless the steps are so small that the fused back end is faster on the CPU.
        seed: Fixes the data and every other random choice, separately.
        resume: An earlier run, or a file saved with its model, to go on from until there are
            ``steps`` in all. Its settings apply, but its budget and its rules for stopping only if
            it was interrupted. After a file, pass your own code again. On the same back end, the
            result is that of an uninterrupted run. Under plain SGD, ``first_lr=0`` or ``last_lr=0``
            freezes that layer from here on. The network is built again and given the earlier
            weights, so pass ``model`` to change it in another way.
        progress: Show a progress bar on standard error.

    Returns:
        A run whose history has ``"step"``, ``"test_accuracy"`` (how often the signs agree),
        ``"test_mse"`` and ``"train_loss"`` (the mean since the last evaluation; at step 0, the
        first step's loss). With ``track`` it has ``"fourier"`` and its standard error
        ``"fourier_error"`` too, one column for each set.

    Raises:
        DivergenceError: If a loss or a weight stops being finite.
        KeyboardInterrupt: After Ctrl-C. Its attribute ``run`` is the run so far, which can be
            resumed. SIGTERM raises a ``SystemExit`` with the same attribute.

    Warns:
        RuntimeWarning: If ``stop_loss`` ends a run whose test error is still poor, or if the
            test labels have one sign, so that the accuracy means nothing.

    Example:
        >>> import tdjunta as tj
        >>> f, walk = tj.parity(3, 20), tj.LazyWalk(20, 0.9)
        >>> columns = lambda model: {"columns": model[0].weight.norm(dim=0)}
        >>> settings = dict(widths=[64], lr=0.02, eval_every=1000, measure=columns, progress=False)
        >>> start = tj.train(f, walk, steps=1000, **settings)
        >>> run = tj.train(f, walk, resume=start, stop_accuracy=0.99, **settings)
        >>> run.status, sorted(run.history["columns"][-1].argsort()[-3:].tolist())
        ('stopped', [0, 1, 2])
    """
    settings = Settings(train, locals())
    from tdjunta._learning.trial import run_alone  # a signature can be read without loading torch

    return run_alone(f, source, settings, resuming.load(resume) if resume else None, progress)
