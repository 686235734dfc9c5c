"""The back ends, each of which advances networks by a block of steps, and the choice of one."""

from collections.abc import Sequence

from tdjunta._backends.autograd import Autograd
from tdjunta._backends.ensemble import Ensemble
from tdjunta._backends.member import Backend, Member
from tdjunta._backends.recipe import Recipe, Unsupported
from tdjunta._objects.devices import pick_device
from tdjunta._objects.progress import say_once

# The batch size times the weights above the first layer, from which a card beats the CPU. Such a
# step takes one core about 0.3 ms, and an ensemble of thirty has taken 0.2 ms on an H200.
_CARD_WORK = 10**7


def missing(name: str, member: Member) -> str | None:
    """What the named back end needs and ``member`` lacks, if anything."""
    if name == "autograd":
        return None
    try:
        device = Recipe(member).layers[0].weight.device
    except Unsupported as need:
        return str(need)
    if name == "ensemble":
        return None
    from numba import config

    if config.DISABLE_JIT:
        return "numba's compiler, which NUMBA_DISABLE_JIT has turned off"
    return None if device.type == "cpu" else f"the CPU, got device {device}"


def choose(member: Member) -> str:
    """The back end for a network where it stands. ``"auto"`` is the fastest that applies."""
    name = member.settings.backend
    if name == "auto":
        return next(name for name in ("fused", "ensemble", "autograd") if not missing(name, member))
    if need := missing(name, member):
        raise ValueError(f"backend {name!r} needs {need}; backend 'autograd' runs anything")
    return name


def place(member: Member) -> tuple[str, str]:
    """Move the network to its device. Returns the back end and the device, with no ``"auto"``."""
    s, weights = member.settings, list(member.model.parameters())
    light = s.batch_size * sum(weight.numel() for weight in weights[1:]) < _CARD_WORK
    stays = s.device == "auto" and choose(member) == "fused" and (light or s.backend == "fused")
    device = pick_device("cpu" if stays else s.device)
    member.model.to(device)
    return choose(member), str(device)


def start(name: str, members: Sequence[Member]) -> Backend:
    """The named back end, loaded with ``members``. Only the ensemble takes more than one."""
    if name == "ensemble":
        return Ensemble(members)
    (member,) = members
    if name == "autograd":
        if member.settings.backend == "auto":
            reason = missing("fused", member)
            say_once(f"training with autograd, which is slow: the fused back end needs {reason}")
        return Autograd(member)
    from tdjunta._backends import fused, gated  # numba is slow to import

    return gated.Gated(member) if member.settings.method == "gated" else fused.Fused(member)
