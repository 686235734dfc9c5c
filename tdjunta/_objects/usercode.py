"""A user's own code: telling it from a library's, and noticing the state that it keeps."""

import gc
import inspect
import itertools
import os
import random
import sys
import sysconfig
import zlib
from collections import deque
from collections.abc import Iterable
from functools import partial
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np

from tdjunta import _PACKAGE

_LIBRARIES = (f"{_PACKAGE}{os.sep}", sysconfig.get_path("stdlib") + os.sep)


def is_users(file: str) -> bool:
    """Whether a file is no library's. The studies in an installed book count as a user's."""
    parts = set(file.split(os.sep))
    library = file.startswith(_LIBRARIES) or parts & {"site-packages", "dist-packages"}
    return os.path.isabs(file) and ("_book" in parts or not library)


def _is_users_module(name: str) -> bool:
    if name == "__main__" or name not in sys.modules:
        return True
    return is_users(getattr(sys.modules[name], "__file__", None) or "")


def fingerprint(code: object, without: Iterable[object] = ()) -> int:
    """A checksum of the values that ``code`` can reach, other than through ``without``.

    It follows a user's attributes, closures and global variables, but not a library's.
    """
    checksum, waiting, seen = 0, [code], {id(thing): thing for thing in without}
    while waiting:
        if isinstance(thing := waiting.pop(), str | int | float | np.generic | itertools.count):
            checksum = zlib.crc32(ascii(thing).encode(), checksum)
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            checksum = zlib.crc32(thing.tobytes(), checksum)
        elif id(thing) not in seen:
            seen[id(thing)] = thing  # which keeps its id from being used again
            waiting += _contents(thing)
    return checksum


def _contents(thing: Any) -> Iterable[object]:
    import torch  # a sweep tells a user's files from others before it loads torch

    match thing:
        case dict():
            return thing.values()
        case list() | tuple() | deque():
            return thing
        case torch.Tensor():  # one with a history is an output, which the next call makes again
            return [] if thing.grad_fn else [thing.detach().to_dense().cpu().double().numpy()]
        case np.random.Generator():
            return [thing.bit_generator.state]
        case np.random.RandomState() | torch.Generator():
            return [thing.get_state()]
        case random.Random():
            return [thing.getstate()]
        case partial():
            return [thing.func, thing.args, thing.keywords]
        case torch.nn.Module() | SimpleNamespace():
            return [vars(thing), type(thing)]
    if inspect.ismethod(thing):
        return [thing.__self__, thing.__func__]
    if inspect.isfunction(thing) and _is_users_module(thing.__module__):
        named = [thing.__globals__.get(name) for name in _names(thing.__code__)]
        cells = gc.get_referents(*thing.__closure__ or ())
        return [*named, *cells, thing.__defaults__, thing.__kwdefaults__, vars(thing)]
    owner = thing if isinstance(thing, type) else type(thing)
    if _is_users_module(thing.__name__ if inspect.ismodule(thing) else owner.__module__):
        own = getattr(thing, "__dict__", {})
        names = [name for name in own if name == "__call__" or not name.startswith("__")]
        return [*(own[name] for name in names), *owner.__mro__]
    return []


def _names(code: CodeType) -> list[str]:
    """The names that a function's code uses, with those of the functions inside it."""
    inner = (_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return [*code.co_names, *itertools.chain(*inner)]
