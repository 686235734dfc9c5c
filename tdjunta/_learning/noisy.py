"""Noisy SGD (Definition 3), and the reference process that Theorem 3 compares it with."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, grad_and_value, vmap
from torch.nn.utils import parameters_to_vector

from tdjunta._learning.data import Feed
from tdjunta._objects import checks, losses, seeds
from tdjunta._objects.checks import Floats
from tdjunta._objects.devices import pick_device
from tdjunta._objects.isolation import Generators
from tdjunta._objects.networks import check_model
from tdjunta._objects.progress import progress_bar
from tdjunta._objects.runs import diverged
from tdjunta._settings import Settings
from tdjunta.junta import Junta
from tdjunta.walks import Source

_ENTRIES_AT_ONCE = {"cpu": 2**20, "cuda": 2**25}  # of a (samples, parameters) array of gradients


@torch.enable_grad()
def noisy_sgd(
    model: nn.Module,
    f: Junta,
    source: Source,
    *,
    steps: int,
    batch_size: int,
    clip: float,
    noise_std: float,
    loss: losses.Loss = losses.SquareLoss(),
    lr: float | Sequence[float] = 0.005,
    regulariser: Callable[[Tensor], Tensor] | None = None,
    reference: bool = False,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> Floats:
    """Train ``model`` in place by noisy SGD, Eq. (4), along one trajectory of ``source``.

    The batches are those of :func:`sgd` on ``source.stream(seed)``. Each is read in pieces, so
    memory does not grow with ``batch_size``. The arguments that are not listed are :func:`train`'s.

    Args:
        f: The target: a :class:`Junta`, and not recorded labels.
        model: A deterministic network with one output. Frozen weights stay as they are.
        steps: The number ``T`` of updates.
        batch_size: The number ``B`` of samples in an update.
        clip: The bound ``A`` on each coordinate of each sample's gradient.
        noise_std: The standard deviation ``τ`` of the noise added to the mean gradient.
        loss: Called as ``loss(predictions, labels)``; see :func:`sgd`. A sample's loss may read
            its own row and the one before, and no other.
        lr: The learning rate, or a list with one for each step.
        regulariser: The paper's ``λR``: maps the trained weights, as one vector, to a scalar.
            Its gradient joins each sample's before the clip.
        reference: Run Appendix C's reference process instead, which never sees ``f``: each
            clipped gradient is averaged over independent uniform ±1 labels for its two rows.
        seed: Fixes the data and the noise, separately. Both are the same with ``reference``.
        device: ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or ``"auto"``: where to move the model first.
            Default: leave it where it is.

    Returns:
        The mean loss of each step, before its update and without the regulariser.

    Raises:
        DivergenceError: If a loss or a weight stops being finite.

    Example:
        Without noise, no weight moves by more than ``lr * clip`` in a step.

        >>> import tdjunta as tj
        >>> from torch.nn.utils import parameters_to_vector
        >>> model = tj.mlp(6, [8])
        >>> before = parameters_to_vector(model.parameters())
        >>> run = dict(steps=1, batch_size=1, clip=0.01, noise_std=0, lr=1, progress=False)
        >>> _ = tj.noisy_sgd(model, tj.parity(2, 6), tj.LazyWalk(6, 0.5), **run)
        >>> round((parameters_to_vector(model.parameters()) - before).abs().max().item(), 6)
        0.01
    """
    s = Settings(noisy_sgd, locals())
    checks.instance("f", f, Junta)
    checks.source("source", source, f.dim)
    if (inputs := check_model(model)) not in (None, f.dim):
        raise ValueError(f"model must take the target's {f.dim} inputs, got {inputs}")
    checks.fits({f"steps {steps}": 16 * s.steps})
    rates = s.lr if isinstance(s.lr, tuple) else [checks.positive("lr", s.lr)] * s.steps
    if len(rates) != steps:
        raise ValueError(f"lr must be a number or list {steps} rates, got {len(rates)}")
    feed, noise = Feed(f, source, seed), seeds.rng(seed, "gradient noise")
    if device is not None:
        model.to(pick_device(device))
    weights = {name: w for name, w in model.named_parameters() if w.requires_grad}
    theta = parameters_to_vector(weights.values()).detach()
    with (own := Generators(seed, "dropout", theta.device)):  # for a loss that draws from them
        _check_loss(loss, theta.new_tensor(Feed(f, source, seed).take(5)[1]))
    piece = max(_ENTRIES_AT_ONCE["cuda" if theta.is_cuda else "cpu"] // (len(theta) + f.dim), 4)

    def clipped_sums(theta: Tensor) -> tuple[Tensor, Tensor]:
        """The sums, over the next batch, of the clipped gradients and of the losses."""
        penalty = None if regulariser is None else torch.func.grad(regulariser)(theta)
        gradient = torch.zeros_like(theta, dtype=torch.float64)
        total = gradient.new_zeros(())
        for block in feed.pieces(s.batch_size, piece):
            x, y = map(theta.new_tensor, block)
            jacobian, predictions = _row_gradients(model, weights, x)
            labellings = _all_label_pairs(y) if reference else [y]
            for labels in labellings:
                samples, values = _sample_gradients(loss, jacobian, predictions, labels)
                if penalty is not None:
                    samples += penalty
                gradient += samples.clamp_(-s.clip, s.clip).sum(dim=0) / len(labellings)
                total += values.sum() / len(labellings)
        return gradient, total

    means = np.empty(steps)
    for step in progress_bar(steps, "step", shown=progress, iterable=range(steps)):
        with own:
            gradient, total = clipped_sums(theta)
        kick = gradient.new_tensor(s.noise_std * noise.standard_normal(len(theta)))
        theta = (theta - rates[step] * (gradient / s.batch_size + kick)).to(theta.dtype)
        means[step] = total.item() / s.batch_size
        if not (np.isfinite(means[step]) and theta.isfinite().all()):
            raise diverged(f"step {step + 1}", f"learning rate below {rates[step]:g}")
        parts = theta.split([weight.numel() for weight in weights.values()])
        for weight, part in zip(weights.values(), parts, strict=True):
            weight.detach().copy_(part.view_as(weight))
    return means


def _check_loss(loss: losses.Loss, labels: Tensor) -> None:
    """Try the loss on a few rows: one that reads distant rows would be clipped wrongly."""
    predictions = torch.linspace(0.1, 0.9, len(labels)).to(labels)
    if (shape := tuple(loss(predictions, labels).shape)) != (len(labels) - 1,):
        raise ValueError(f"loss must map {len(labels)} rows to one loss fewer, got shape {shape}")
    reads = torch.autograd.functional.jacobian(lambda h: loss(h, labels), predictions).abs() > 0
    if reads.tril(-1).any() or reads.triu(2).any():
        raise ValueError(f"loss must read only a sample's row and the one before, got {loss!r}")


def _row_gradients(
    model: nn.Module, weights: dict[str, nn.Parameter], x: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradient of the network's output at each row, and the outputs."""

    def output(values: dict[str, Tensor], row: Tensor) -> Tensor:
        out = functional_call(model, values, (row[None],))
        if out.numel() != 1:
            raise ValueError(f"model must have one output, got {out.numel()}")
        return out.reshape(())

    values = {name: weight.detach() for name, weight in weights.items()}
    parts, outputs = vmap(grad_and_value(output), in_dims=(None, 0))(values, x)
    return torch.cat([part.reshape(len(x), -1) for part in parts.values()], dim=1), outputs


def _sample_gradients(
    loss: losses.Loss, jacobian: Tensor, predictions: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Each sample's gradient, by the chain rule through its two rows, and each sample's loss."""
    predictions = predictions.detach().requires_grad_()
    values = loss(predictions, labels)
    # Every other sample reads separate rows, so two backward passes give all the derivatives.
    slopes = predictions.new_empty(len(values), 2)
    for half in (0, 1):
        (by_row,) = torch.autograd.grad(values[half::2].sum(), predictions, retain_graph=True)
        slopes[half::2] = by_row.unfold(0, 2, 1)[half::2]
    samples = (slopes[:, 1:] * jacobian[1:]).addcmul_(slopes[:, :1], jacobian[:-1])
    return samples, values.detach()


def _all_label_pairs(labels: Tensor) -> list[Tensor]:
    """Four labellings of the rows, which give any two neighbours each pair of signs once."""
    constant, alternating = torch.ones_like(labels), torch.ones_like(labels)
    alternating[1::2] = -1
    return [constant, -constant, alternating, -alternating]
