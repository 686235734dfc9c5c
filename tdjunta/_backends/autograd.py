"""The back end that defines training. The others are tested against it."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tdjunta._backends.member import Block, Member, hidden_state
from tdjunta._objects.isolation import Generators
from tdjunta._objects.networks import input_matrix


class Autograd:
    """One ``torch.nn.Module``, trained in place."""

    def __init__(self, member: Member) -> None:
        self._model, self._settings = model, s = member.model, member.settings
        self._masked = input_matrix(model, member.dim) if s.update == "flipped" else None
        self._groups, self._optimizer = member.groups(), member.optimizer
        self._weights = [weight for group in self._groups for weight in group["params"]]
        self.block = max(1, min(256, 2**16 // s.batch_size))

        state, device = member.state or {}, self._weights[0].device
        self._generators = Generators(s.seed, "dropout", device, member.seeded)
        self._generators.load(state)
        if self._optimizer and "optimizer" in state:
            self._optimizer.load_state_dict(copy.deepcopy(state["optimizer"]))

    def advance(self, blocks: Sequence[Block]) -> NDArray[np.floating]:
        (block,), size, like = blocks, self._settings.batch_size, self._weights[0]
        rows, labels = (like.new_tensor(np.ascontiguousarray(part)) for part in (block.x, block.y))
        means = []
        with self._generators:
            for step, start in enumerate(range(0, len(rows) - 1, size)):
                batch = slice(start, start + size + 1)
                factor = 1.0 if block.factors is None else float(block.factors[step])
                # A product's rounding depends on where its rows lie in memory, so they are copied.
                means.append(self._step(rows[batch].clone(), labels[batch], factor))
        self._model.zero_grad()
        return torch.stack(means).cpu().double().numpy()[None]

    def _step(self, x: Tensor, y: Tensor, factor: float) -> Tensor:
        """One update, on ``batch_size + 1`` rows. Returns the mean loss before it."""
        for weight in self._weights:
            weight.grad = None
        with torch.enable_grad():
            mean = _checked(self._settings.loss(self._model(x).reshape(-1), y), len(y)).mean()
            mean.backward(inputs=self._weights)
        with torch.no_grad():
            if self._masked is not None and self._masked.grad is not None:
                self._masked.grad *= (x[1:] != x[:-1]).any(dim=0)
            if self._optimizer:
                _scaled_step(self._optimizer, factor)
            else:
                for group in self._groups:
                    _descend(group["params"], factor * group["lr"], group["weight_decay"])
        return mean.detach()

    def sync(self, index: int) -> None:
        """The model is always up to date."""

    def state(self, index: int = 0) -> dict[str, Any]:
        state = dict(self._generators.states)
        if self._optimizer:
            state["optimizer"] = self._optimizer.state_dict()
            state["incomplete"] = hidden_state(self._optimizer)
        return state


def _descend(weights: Sequence[Tensor], lr: float, decay: float) -> None:
    """The step of ``torch.optim.SGD``, whose import alone would take seconds."""
    for weight in weights:
        if weight.grad is not None:
            weight.sub_(weight.grad.add(weight, alpha=decay) if decay else weight.grad, alpha=lr)


def _scaled_step(optimizer: torch.optim.Optimizer, factor: float) -> None:
    """The optimiser's step, with every rate multiplied by ``factor`` for that step alone."""
    scaled = [(group, group["lr"]) for group in optimizer.param_groups if factor != 1]
    for group, lr in scaled:
        group["lr"] = factor * lr
    optimizer.step()
    for group, lr in scaled:
        group["lr"] = lr


def _checked(losses: object, rows: int) -> Tensor:
    if not (isinstance(losses, Tensor) and losses.requires_grad):
        raise ValueError(f"loss must return a differentiable tensor, got {losses!r}")
    if losses.shape != (rows - 1,):
        shape = tuple(losses.shape)
        raise ValueError(f"loss must return {rows - 1} values for {rows} rows, got shape {shape}")
    return losses
