"""A learner's settings: their checks, and the config that records them. None of this needs torch.

A learner's signature lists its settings, and its docstring explains them. The flags of
``tdjunta train``, the keys of a grid and ``run.config`` all come from there.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from tdjunta import _names
from tdjunta._objects import checks, losses
from tdjunta._objects.checks import Floats, integer, positive, probability, rate
from tdjunta._objects.recording import Recording
from tdjunta.junta import Junta
from tdjunta.walks import Source

Config = dict[str, Any]
Learner = Callable[..., Any]

#: Each built-in method, and its function's name in the package.
LEARNERS = {"sgd": "train", "layerwise": "layerwise", "explicit": "explicit", "gated": "gated"}
#: The flip probability of the walk that each is given by default.
FLIP_PROBS = {"sgd": 0.9, "layerwise": 0.5, "explicit": 0.5, "gated": 0.9}

#: What each function among the settings is called with.
_CALLS = {
    "loss": ("predictions", "labels"),
    "model": ("dim",),
    "optimizer": ("parameters", "lr"),
    "schedule": ("steps",),
    "measure": ("model",),
    "stop": ("history",),
}
#: The settings whose value may be code. A file names it, and holds its arguments in KEY_args.
CODE = (*_CALLS, "test_source")

#: What a config means by leaving a setting out. A new setting goes here, so stored runs stay valid.
_OPTIONAL: dict[str, Config] = {
    "sgd": {"optimizer": "sgd", "update": "all", "activation": "relu", "test_source": "iid"}
    | dict.fromkeys(["first_lr", "last_lr", "weight_decay", "schedule", "model", "samples"])
    | dict.fromkeys(["stop_accuracy", "stop", "measure"]),
    "gated": dict.fromkeys(["samples", "stop_accuracy", "measure"]),
}
#: What the loop and the judge assume of a learner that lacks the setting.
_ASSUMED = {"batch_size": 1, "stop_window": 1, "track": (), "stop_loss": None} | dict.fromkeys(CODE)
#: The settings that a step does not read. A back end must honour every other, or decline the run.
_BESIDE_THE_STEP = {
    *("widths", "activation", "model", "steps", "samples", "label_noise", "stop_accuracy"),
    *("stop_loss", "stop_window", "stop", "track", "measure", "eval_every", "test_source"),
    *("test_size", "backend", "device", "seed"),
}


def _loss(name: str, loss: Any) -> Any:
    if isinstance(loss, type) or not callable(loss):
        raise ValueError(f"{name} must be a function or an object like TDLoss(0.9), got {loss!r}")
    return loss


def _optimizer(name: str, value: Any) -> Any:
    return value if callable(value) else checks.choice(name, value, _names.OPTIMIZERS)


def _rates(name: str, value: Any) -> float | tuple[float, ...]:
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1:
        return tuple(rate(f"each entry of {name}", entry) for entry in value)
    return rate(name, value)


def _sets(name: str, sets: object) -> list[list[int]]:
    if isinstance(sets, str) or not isinstance(sets, Iterable):
        raise ValueError(f"{name} must be a list of sets, got {sets!r}")
    return [list(checks.coordinates(f"a set in {name}", subset)) for subset in sets]


#: ``check(name, value)`` returns the value, tidied, or refuses it. METHOD.NAME goes before NAME.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(["steps", "samples", "batch_size", "eval_every", "stop_window"], integer),
    **dict.fromkeys(["test_size", "neurons", "phase1_steps", "phase2_steps"], integer),
    **dict.fromkeys(["seed", "gated.neurons", "noisy_sgd.steps"], partial(integer, low=0)),
    **dict.fromkeys(["lr", "first_lr", "last_lr", "noise_std"], rate),
    **dict.fromkeys(["phase1_lr", "phase2_lr", "gate_lr", "memory_lr"], positive),
    **dict.fromkeys(["stop_loss", "init_scale", "bias_range", "clip"], positive),
    **dict.fromkeys(["label_noise", "stop_accuracy", "alpha", "decay"], probability),
    **dict.fromkeys(["model", "schedule", "measure", "stop", "regulariser"], checks.function),
    **dict.fromkeys(["random_signs", "reference"], checks.boolean),
    **dict.fromkeys(["weight_decay", "noisy_sgd.lr"], _rates),
    "activation": partial(checks.choice, allowed=("relu", "tanh", "square", "identity")),
    "backend": partial(checks.choice, allowed=("auto", "autograd", "fused", "ensemble")),
    "solver": partial(checks.choice, allowed=("ridge", "sgd")),
    "update": partial(checks.choice, allowed=("all", "flipped")),
    "device": lambda name, device: str(device),  # which cards there are is asked where it runs
    "loss": _loss,
    "optimizer": _optimizer,
    "test_source": checks.source,
    "track": _sets,
    "layerwise.weight_decay": partial(checks.number, low=0),
    "widths": checks.widths,
}


@cache
def parameters(learner: Learner) -> dict[str, inspect.Parameter]:
    """The learner's settings: the keywords that its result depends on, besides ``resume``."""
    found = [p for p in inspect.signature(learner).parameters.values() if p.kind == p.KEYWORD_ONLY]
    return {p.name: p for p in found if p.name not in ("progress", "resume")}


def documented(learner: Learner) -> dict[str, str]:
    """What a learner's docstring says of each argument."""
    entries = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(learner) or "", re.M)
    return {name: " ".join(text.replace("``", "").split()) for name, text in entries}


class Settings(SimpleNamespace):
    """A learner's settings as attributes: those among ``given``, checked, or else the defaults."""

    def __init__(self, learner: Learner, given: Mapping[str, Any]) -> None:
        self.method = "sgd" if learner.__name__ == "train" else learner.__name__
        self._defaults = {name: p.default for name, p in parameters(learner).items()}
        self._values = values = dict(self._defaults)
        for name, default in self._defaults.items():
            if given.get(name, default) is not default:
                check = _CHECKS.get(f"{self.method}.{name}") or _CHECKS[name]
                values[name] = check(name, given[name])
        if samples := values.get("samples"):
            size = values.get("batch_size", 1)
            if values["steps"] not in (None, steps := integer("samples", samples, size) // size):
                got = f"{values['steps']} and {samples}"
                raise ValueError(f"steps must be left out when samples is given, got {got}")
            values["steps"] = steps
        if self.method == "sgd":
            values["steps"] = values["steps"] or 10**6
            if not (values["lr"] or values["first_lr"] or values["last_lr"]):
                raise ValueError("lr must be above 0 unless first_lr or last_lr is, got 0")
        vars(self).update(_ASSUMED | values)

    def code(self) -> Config:
        """The settings that hold a function or an object."""
        found = {key: self._values.get(key) for key in CODE}
        return {key: code for key, code in found.items() if not isinstance(code, str | None)}

    def has_code(self, *others: object) -> bool:
        """Whether a setting, or one of ``others``, is a user's function or object."""
        parts = [*others, *self.code().values()]
        return not all(type(part).__module__.startswith("tdjunta.") for part in parts)

    def check(self, dim: int) -> None:
        """Refuse settings that disagree with the dimension, or with each other."""
        for key, code in self.code().items():
            if key == "test_source":
                checks.source(key, code, dim)
            else:
                seed = ["seed"] if key == "model" and checks.takes(code, "seed") else []
                name = _names.of_object(getattr(code, "func", code))
                _names.check_call(key, name, code, *_CALLS[key], named=seed)
        if self.method != "sgd":
            return
        for subset in self.track:
            checks.coordinates("a set in track", subset, dim)
        if self.model is None:
            self.decays(len(self.widths) + 1)
        elif self.activation != self._defaults["activation"]:
            raise ValueError(f"activation must be left out with a model, got {self.activation!r}")
        if self.backend in ("fused", "ensemble") and not losses.kind(self.loss):
            raise ValueError(f"backend {self.backend!r} needs a built-in loss, got {self.loss!r}")
        if self.backend == "fused" and self.device.startswith("cuda"):
            raise ValueError(f"backend 'fused' needs the CPU, got device {self.device}")

    def plain(self, source: Source) -> Config:
        """These settings as a file holds them: the reverse of :func:`keywords`."""
        config = {key: list(v) if isinstance(v, tuple) else v for key, v in self._values.items()}
        for key, code in self.code().items():
            config |= _names.describe_code(key, code, source)
        for key, default in _OPTIONAL.get(self.method, {}).items():
            if config[key] in (None, default):
                del config[key]
        return config | ({"widths": None} if "model" in config else {})

    def config(self, f: Junta | Recording, source: Source) -> Config:
        """The config of a run on this target and source, which are checked."""
        if not isinstance(f, Junta | Recording):
            got = checks.brief(f)
            raise ValueError(f"f must be a Junta, such as Junta.from_function makes, got {got}")
        checks.source("source", source, f.dim)
        self.check(f.dim)
        config = {"method": self.method} | _names.describe(f, source) | self.plain(source)
        checks.fits(memory(config))
        return config

    def changed(self) -> set[str]:
        """The settings of the update that are off their defaults."""
        own = self._values.keys() - _BESIDE_THE_STEP
        return {key for key in own if self._values[key] != self._defaults[key]}

    def lower_rates(self) -> str:
        """What to try if training diverges."""
        names = {key: "learning rate" if key == "lr" else key for key in self._values}
        rates = {names[key]: getattr(self, key) for key in names if key.endswith("lr")}
        return ", or a ".join(f"{name} below {rate:g}" for name, rate in rates.items() if rate)

    def decays(self, layers: int) -> list[float]:
        """The weight decay of each layer."""
        if not isinstance(self.weight_decay, tuple):
            return [self.weight_decay or 0.0] * layers
        if len(self.weight_decay) != layers:
            raise ValueError(
                f"weight_decay must be a number, or list one for each of the {layers} layers, "
                f"got {list(self.weight_decay)}"
            )
        return list(self.weight_decay)

    def factors(self, start: int, count: int) -> Floats | None:
        """The schedule's factor for each of ``count`` steps, if there is a schedule."""
        if self.schedule is None:
            return None
        try:
            found = np.multiply(self.schedule(np.arange(count) + start), 1.0)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"schedule must map an array of steps to numbers, as np.vectorize would: {error}"
            ) from error
        factors = checks.finite("schedule's factors", found)
        if factors.shape not in ((), (count,)):
            raise ValueError(
                f"schedule must give a factor for each of {count} steps, got shape {factors.shape}"
            )
        rate("each of schedule's factors", float(factors.min()))
        return np.full(count, factors)


def keywords(learner: Learner, config: Mapping[str, Any], source: Source) -> Config:
    """The learner's keywords that ``config`` stands for, with code in place of its name."""
    found = {key: value for key, value in config.items() if key in parameters(learner)}
    if found.get("widths", ()) is None:  # as it is with a model
        del found["widths"]
    named = [key for key in CODE if found.get(key) is not None]
    return found | {key: _names.code(key, config, source, FLIP_PROBS["sgd"]) for key in named}


def complete(config: Mapping[str, Any]) -> Config:
    """A config with the optional settings that it leaves out."""
    optional = _OPTIONAL.get(str(config.get("method")), {})
    return dict(config) | {key: value for key, value in optional.items() if key not in config}


def memory(config: Config) -> dict[str, int]:
    """The least bytes that a run of a built-in method needs, by what needs them."""
    dim, size, sets = config["dim"], config["test_size"] or 1, len(config.get("track", ()))
    needs = {f"test_size {size}": (32 + 9 * sets) * size, f"dim {dim}": 64 * dim}
    if config["method"] == "sgd":
        widths, batch = config["widths"] or [], config["batch_size"]
        weights = sum(inputs * outputs for inputs, outputs in pairwise([dim, *widths]))
        needs[f"widths {widths} at dim {dim}"] = 8 * weights  # with a gradient or a copy
        needs[f"batch_size {batch} at dim {dim}"] = 5 * batch * (dim + sum(widths))
    elif neurons := config.get("neurons"):
        each = 8 * dim if config["method"] == "gated" else 4 * dim + 4096  # and some activations
        needs[f"neurons {neurons} at dim {dim}"] = each * neurons
    return needs
