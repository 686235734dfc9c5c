"""Loading a waveform with pywellen."""

import os
import re
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import pywellen

from tdjunta.trajectories._text import plain

START = re.compile(r"(META .*\n)*\s*\$[a-z]+\s(?s:.*?)\$end")
_MAX_CHANGES = 50_000_000
_COMMAND = re.compile(r"(?s)\$(comment|date|version|timescale|scope|upscope|var)(?=\s)(.*?)\$end")
_SCALE = re.compile(r"\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)?\s*([^\W\d]*)")
_CHANGE = re.compile(r"(?i)(?<!\S)(?:b(\S*)\s+|([01xzuwhl-]) ?|[rs]\S*\s+)(?!\$end)(\S+)")
_RANGE = re.compile(r"\[(-?\d+):(-?\d+)\]$")
# The x that follows $dumpoff is no wire's value. The others are outside the standard.
_SKIPPED = r"(?s)\$comment\s.*?\$end", r"(?s)\$(dumpoff|vcdclose)\s.*?\$end", r"\$crash|META sa.*"
_UNFINISHED = r"(?i)\n([br]\S* ?|[01xz])\Z"  # the last value of a dump that was cut short


class Wire(NamedTuple):
    scope: str  # the path of its module, with a dot after each part
    name: str
    bits: tuple[str, ...]  # what follows the name in each bit's, from the top; none for a real
    code: str  # which all the names of one wire share
    signal: Any  # its changes, each a time and a value


class Dump(NamedTuple):
    wires: list[Wire]
    scale: float
    unit: str


@contextmanager
def _complaints(kind: str) -> Iterator[None]:
    """Make one line of what pywellen raises, and of what it prints as it panics or skips a time."""
    with tempfile.TemporaryFile() as printed:
        saved = {fd: os.dup(fd) for fd in (1, 2)}
        try:
            for fd in saved:
                os.dup2(printed.fileno(), fd)
            yield
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic is no Exception
            reason = str(error).splitlines()[-1].replace("an integer", "a time or size as a whole")
            advice = "" if kind == "VCD" else "; is the file cut short?"
            raise ValueError(f"cannot be read as {kind}: {plain(reason)}{advice}") from None
        finally:
            for fd, copy in saved.items():
                os.dup2(copy, fd)
                os.close(copy)
        printed.seek(0)
        if back := re.search(rb"time decreased from (\d+) to (\d+)", printed.read()):
            raise ValueError(f"the time goes back, from #{int(back[1])} to #{int(back[2])}")


def _wire(var: Any) -> Wire:
    scope, _, name = (unquote(part) for part in var.full_name.replace(".[", "[").rpartition("."))
    name, size = re.sub(r"^\\|\s+(?=\[)", "", name), var.bitwidth or 0
    top, bottom = size - 1, 0
    if given := _RANGE.search(name):
        name, top, bottom = name[: given.start()], int(given[1]), int(given[2])
    bits = tuple(f"[{bottom + (i if top > bottom else -i)}]" for i in range(size)[::-1])
    bits = ("",) if bits == ("[0]",) else bits
    changes = [] if var.is_string else var.signal
    return Wire(f"{scope}." * bool(scope), name, bits, str(var.signal_id), changes)


def load(path: Path, kind: str) -> Dump:
    with _complaints(kind):
        waves = pywellen.Waveform(str(path), multi_threaded=False)
        wires = [_wire(v) for v in waves.all_vars() if v.var_type not in ("Parameter", "Event")]
    if not wires:
        raise ValueError("the file holds no data")
    if (changes := sum({wire.code: len(wire.signal) for wire in wires}.values())) > _MAX_CHANGES:
        raise ValueError(f"a dump may have at most {_MAX_CHANGES:,} changes, got {changes:,}")
    scale = waves.timescale
    return Dump(wires, *((scale.factor, str(scale.unit)) if scale else (1, "time")))


def load_vcd(text: str, notes: list[str]) -> Dump:
    """Tools write more than the standard allows, so pywellen is given a tidied copy.

    Each name is escaped there. That lets it hold spaces, and keeps the range of a bus in it.
    """
    head, _, body = text.partition("$enddefinitions")
    lines, sizes, reals, scale, unit = ["$date $end"], {}, set(), None, ""
    for command, content in _COMMAND.findall(head):
        fixed = {"scope": 1, "var": 3}.get(command, 0)
        words = content.split()
        name = quote(" ".join(words[fixed:])).replace(".", "%2E")
        if command == "var" and len(words) > 2 and words[1].isdigit():
            if "real" in words[0]:
                reals.add(words[2])
            elif words[0] != "string":
                sizes[words[2]] = int(words[1])
        if command == "timescale":
            scale, unit = _SCALE.findall(content)[0]
        elif fixed or command == "upscope":
            lines.append(f"${command} {' '.join(words[:fixed])} {name} $end")
    if "$dumpoff" in body:
        notes.append("each signal keeps its last value from a $dumpoff to the next $dumpon.")

    def blank(found: re.Match[str]) -> str:
        return " " + "\n" * found[0].count("\n")

    def change(found: re.Match[str]) -> str:
        """A value that suits its wire, or nothing: some tools put words in a real variable."""
        bits, code = found[1] or found[2], found[3]
        if bits and sizes.get(code):
            return f"b{bits[-sizes[code] :]} {code}" + "\n" * found[0].count("\n")
        return found[0] if code in reals and found[0][0] in "rR" else blank(found)

    for pattern in (*_SKIPPED, _UNFINISHED):
        body = re.sub(pattern, blank, body)
    gap, _, body = body.partition("$end")
    start = 1 + head.count("\n") + gap.count("\n")
    wires = _load_text("\n".join(lines), _CHANGE.sub(change, body), start)
    return Dump(wires, float(scale or 1), unit.lower() or "time")


def _load_text(head: str, body: str, first_line: int) -> list[Wire]:
    """pywellen names no line in an error, so we seek the first at which ``body`` fails."""

    def wires(text: str) -> list[Wire]:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "dump.vcd")
            copy.write_text(f"{head}\n$enddefinitions $end\n{text}\n", "utf-8")
            return load(copy, "VCD").wires

    def fails_by(line: int) -> bool:
        try:
            wires("\n".join(lines[: line + 1]))
        except ValueError as error:
            return str(error) == reason
        return False

    try:
        return wires(body)
    except ValueError as error:
        reason, lines = str(error), body.split("\n")
    if bad := bisect_left(range(len(lines)), True, key=fails_by):
        advice = "correct that line or, if the dump was cut short there, delete it"
        reason = f"line {first_line + bad}: {reason}; {advice}"
    raise ValueError(reason)
