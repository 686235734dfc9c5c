"""A simulator's or a logic analyser's dump, in VCD, FST or GHW, as a table of states."""

import re
from collections.abc import Sequence

import numpy as np

from tdjunta.trajectories._read import table as tables
from tdjunta.trajectories._read.columns import Table, check_size, table_of
from tdjunta.trajectories._read.dumps import Dump, Wire
from tdjunta.trajectories._read.events import held
from tdjunta.trajectories._text import listing, quoted, remarks


def _matches(name: str, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if f".{path}".endswith(f".{name}")]


def _root(scopes: Sequence[str], scope: str | None) -> str:
    """The path of the module that ``scope`` names. Default: the deepest that holds them all."""
    paths = list(dict.fromkeys(s[: m.start()] for s in scopes for m in re.finditer(r"\.", s)))
    if scope is None:
        common = [path for path in paths if all(s.startswith(f"{path}.") for s in scopes)]
        return f"{common[-1]}." if common else ""
    found = [scope] if scope in paths else _matches(scope, paths)
    if len(found) > 1:
        raise ValueError(f"scope must name one module, got {quoted(scope)}: {listing(found)}")
    return f"{found[0] if found else tables.find('scope', scope, paths, 'module')}."


def _rename(asked: str, codes: dict[str, str], root: str) -> dict[str, str]:
    """The user's name for a wire by its code, if ``asked`` is any of its paths, or a bit of one."""
    for name in (asked, re.sub(r"\[-?\d+(:-?\d+)?\]$", "", asked)):
        found = [root + name] if root + name in codes else _matches(name, list(codes))
        if len({codes[path] for path in found}) > 1:
            text = f"{quoted(asked)} could be {listing(found)}: give its path, or --scope"
            raise ValueError(text)
        if found:
            return {codes[found[0]]: asked if ":" in asked[len(name) :] else name}
    return {}


def trajectory(
    dump: Dump, label: str | None, ignore: Sequence[str], scope: str | None, notes: list[str]
) -> tables.Trajectory:
    """One row for each time at which a signal of ``scope``, or of a module inside it, changes."""
    root = _root([wire.scope for wire in dump.wires], scope)
    wires = [wire for wire in dump.wires if wire.scope.startswith(root)]
    wires.sort(key=lambda wire: wire.scope.count("."))
    codes, asked = {wire.scope + wire.name: wire.code for wire in wires}, dict[str, str]()
    for name in [*ignore, *([] if label is None else [label])]:
        asked |= _rename(name, codes, root)

    signals, seen = [], set[object]()
    for wire in (wire for wire in wires if wire.code not in seen):
        # A port can have a code of its own on each side of a module's boundary.
        changes = dict(wire.signal)
        port = wire.name, wire.bits, hash(tuple(changes.items()))
        if port not in seen or wire.code in asked:
            name = asked.get(wire.code, (wire.scope + wire.name).removeprefix(root))
            signals.append(wire._replace(name=name, signal=changes))
        seen |= {wire.code, port}
    notes += remarks({"further names for the same wires, left out": len(wires) - len(signals)})
    table, times = _sample(signals, label, ignore, notes)
    return tables.trajectory(table, label, ignore, notes, (times * dump.scale, dump.unit))


def _sample(
    wires: list[Wire], label: str | None, ignore: Sequence[str], notes: list[str]
) -> tuple[Table, np.ndarray]:
    """The bits that change, at each time at which the label is known; and those times."""
    times = np.array(sorted({t for wire in wires if wire.name not in ignore for t in wire.signal}))
    columns: list[tuple[str, np.ndarray, np.ndarray]] = []  # a name, its changes, their values
    constant, vague, real, known = [], [], [], np.ones(len(times), bool)
    for _, name, bits, _, signal in wires:
        signal = {int(times[0]) if len(times) else 0: "x" * len(bits)} | signal
        changes, values = np.array(list(signal)), signal.values()
        if name in ignore:
            columns.append((name, changes[:1], np.zeros(1, bool)))
        elif name == label and len(bits) != 1:
            numbers = np.array([np.nan if isinstance(v, str) else float(v) for v in values])
            columns.append((name, changes, numbers))
            known = held(changes, np.isfinite(numbers), times)
        elif not bits:
            real.append(name)
        else:
            text = "".join(v if isinstance(v, str) else f"{v:0{len(bits)}b}" for v in values)
            letters = np.frombuffer(text.encode(), "S1").reshape(-1, len(bits)).T
            ones, sure = np.isin(letters, [b"1", b"h"]), np.isin(letters, [b"0", b"1", b"l", b"h"])
            for bit, column, is_known in zip(bits, ones, sure, strict=True):
                if name + bit in (label, *ignore) or column.all() != column.any():
                    columns.append((name + bit, changes, column))
                else:
                    constant.append(name + bit)
                if name + bit == label:
                    known = held(changes, is_known, times)
            if name != label and not held(changes, sure.min(axis=0), times)[1:].all():
                vague.append(name)
    names = [name for name, _, _ in columns]
    if set(names) <= {label, *ignore}:
        but = f" but {quoted(label)}" if label else ""
        words = f"; those that hold numbers or words are {listing(real)}" * bool(real)
        raise ValueError(f"no Boolean signal{but} changes in this dump{words}")
    if not known.any():
        raise ValueError(f"the label, {quoted(str(label))}, is x, z or a word at every time")
    check_size(len(times), len(names), "--scope NAME reads one module")
    notes += remarks(
        {
            "left out the signals that are not Boolean": real,
            "left out the bits that never change": constant,
            "signals in which x and z are read as 0": vague,
            "times left out, at which the label is x or z": int(np.sum(~known)),
        }
    )
    cells = (held(changes, values, times[known]) for _, changes, values in columns)
    return table_of(names, cells, notes), times[known]
