"""Ctrl-C where a plain exception will not do: it comes in mid-step, or an import swallows it."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


def _leave(*_: object) -> None:
    os.write(2, b"tdjunta: interrupted\n")
    os._exit(130)


def _terminate(number: int, frame: object) -> None:
    raise SystemExit(128 + number)


@contextmanager
def handled_by(handler: Any, number: int = signal.SIGINT) -> Iterator[None]:
    """Replace a signal's default handler, if it is in place and this thread may."""
    main, before = threading.current_thread() is threading.main_thread(), signal.getsignal(number)
    if ours := main and before in (signal.default_int_handler, signal.SIG_DFL):
        signal.signal(number, handler)
    try:
        yield
    finally:
        if ours:
            signal.signal(number, before)


def leaving_at_once() -> AbstractContextManager[None]:
    """Let Ctrl-C end the process with no clean-up. Nothing may be written inside."""
    return handled_by(_leave)


def unwinding() -> AbstractContextManager[None]:
    """Let SIGTERM clean up as Ctrl-C does, unless the calling program handles it."""
    return handled_by(_terminate, signal.SIGTERM)


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Hold back Ctrl-C or SIGTERM until the block ends, but not a second one.

    It yields the signals that are waiting. Where SIGTERM would have killed the process, it raises
    ``SystemExit``, which can carry a result.
    """
    waiting: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    handlers: dict[int, Any] = {n: act for n, act in before.items() if main and callable(act)}
    if main and before[signal.SIGTERM] == signal.SIG_DFL:
        handlers[signal.SIGTERM] = _terminate

    def note(number: int, frame: object) -> None:
        if waiting:
            handlers[waiting.pop()](number, frame)
        else:
            waiting.append(number)

    for number in handlers:
        signal.signal(number, note)
    try:
        yield waiting
    finally:
        for number in handlers:
            signal.signal(number, before[signal.Signals(number)])
        if waiting:
            handlers[waiting[0]](waiting[0], None)
