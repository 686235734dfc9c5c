"""Compiling the kernel with numba: once, aloud, and again whenever its source changes."""

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from numba import config, njit, typeof
from numba.core import event
from numba.extending import register_jitable

from tdjunta._objects.progress import say_once

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_COMPILED: dict[Callable[..., Any], Any] = {}  # numba's dispatcher, and the code that it owns

#: Marks a part of a kernel. Unlike ``njit``, this does not compile it anew for each constant.
inline = register_jitable(forceinline=True, **_OPTIONS)
#: Marks a part that is too large to copy into each of its callers.
routine = register_jitable(forceinline=False, **_OPTIONS)


class _Notice(event.Listener):
    """Speaks if the kernel is really compiled, and not read from the cache."""

    def on_start(self, compilation: Any) -> None:
        say_once("compiling the fused kernel, which takes some seconds")

    def on_end(self, compilation: Any) -> None:
        pass


def _compiled(kernel: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """It compiles on another thread, to leave this one free for Ctrl-C.

    The compiler calls back into Python, and an interrupt that lands there is printed and ignored.
    """
    # numba watches only the kernel's own file and the processor, but names the cache after this.
    source = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    kernel.__qualname__ = f"{kernel.__name__}_{hashlib.sha256(source).hexdigest()[:12]}"
    dispatcher = njit(kernel, nogil=True, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # raised if no folder is writable: compile each time
        dispatcher.enable_caching()
    with event.install_listener("numba:compile", _Notice()):
        compiler = ThreadPoolExecutor(1)
        compiled = compiler.submit(dispatcher.compile, tuple(map(typeof, arguments)))
        compiler.shutdown(wait=False)
        return dispatcher, compiled.result()


def call(kernel: Callable[..., Any], *arguments: Any) -> None:
    """Run ``kernel``, compiling it first if need be. Every call must pass the same types."""
    if config.DISABLE_JIT:
        raise ValueError("training needs numba's compiler, which NUMBA_DISABLE_JIT turns off")
    if kernel not in _COMPILED:
        _COMPILED[kernel] = _compiled(kernel, arguments)
    _COMPILED[kernel][1](*arguments)
