"""Keeping the process's global state out of a run, and a run's out of the process."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch

from tdjunta._objects import seeds

Access = tuple[Callable[[], Any], Callable[[Any], Any]]  # reads a global value, and writes it

_GENERATORS: dict[str, Access] = {
    "cpu": (torch.get_rng_state, torch.set_rng_state),
    "numpy": (np.random.get_state, np.random.set_state),
    "python": (random.getstate, random.setstate),
}
_PRECISION: Access = torch.get_float32_matmul_precision, torch.set_float32_matmul_precision
_SWITCHES: list[Access] = [
    (torch.get_default_dtype, torch.set_default_dtype),
    (torch.get_default_device, lambda d: torch.set_default_device(None if d.type == "cpu" else d)),
    _PRECISION,
    (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
    (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    (torch.get_num_threads, torch.set_num_threads),
]


class Generators:
    """A run's own states for the global generators of torch, NumPy and Python.

    A user's code draws from them inside a ``with`` block, and the process's states are set aside.
    That disturbs any other thread's draws, so they are only ``used`` if there is such code.
    """

    def __init__(
        self, seed: int, stream: str, device: torch.device | None = None, used: bool = True
    ) -> None:
        number = int(seeds.rng(seed, stream).integers(2**63))
        self._access = dict(_GENERATORS)
        self.states: dict[str, Any] = {}
        if used:
            self.states["cpu"] = torch.Generator().manual_seed(number).get_state()
            self.states["numpy"] = np.random.RandomState(number % 2**32).get_state()
            self.states["python"] = random.Random(number).getstate()
        if used and device is not None and device.type == "cuda":
            self.states["cuda"] = torch.Generator(device).manual_seed(number).get_state()
            read, write = torch.cuda.get_rng_state, torch.cuda.set_rng_state
            self._access["cuda"] = partial(read, device), partial(write, device=device)

    def load(self, saved: dict[str, Any]) -> None:
        """Go on from any of its states that ``saved`` holds."""
        self.states |= {name: saved[name] for name in self.states if name in saved}

    def _swap(self, *_: object) -> None:
        for name, state in self.states.items():
            read, write = self._access[name]
            self.states[name] = read()
            write(state)

    __enter__ = __exit__ = _swap


def _restore(access: Access, value: Any) -> None:
    read, write = access
    if read() != value:
        write(value)


@contextmanager
def isolated(seed: int, seeded: bool = True) -> Iterator[None]:
    """Start from torch's defaults and from seeded generators, and undo any change to either.

    Torch's many-lined failure to allocate becomes a ``MemoryError`` of one line.
    """
    with ExitStack() as stack:
        for access in _SWITCHES:
            with suppress(RuntimeError):  # the precision has no one value if it is set by device
                stack.callback(_restore, access, access[0]())
        torch.set_default_dtype(torch.float32)
        with suppress(RuntimeError):
            _restore(_PRECISION, "highest")
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(Generators(seed, "run", used=seeded))
        try:
            yield
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error):
                raise MemoryError(str(error).rpartition("Allocator: ")[2].split("\n")[0]) from None
            raise
