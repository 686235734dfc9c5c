"""A table's columns: what each cell means, and whether a column is Boolean."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tdjunta._objects.checks import Floats, Signs
from tdjunta.trajectories._text import quoted, remarks

# A cell's kind. ONE is logic 1 in a column with zeros, and the sign +1 in a column with -1.
ZERO, ONE, TRUE, MINUS, BLANK, OTHER = range(6)
_NUMBERS = {0.0: ZERO, 1.0: ONE, -1.0: MINUS}
_WORDS = {"": BLANK, "false": ZERO, "no": ZERO, "true": TRUE, "yes": TRUE}
# Logic 1 and logic 0, in words that a header might use for names too.
_PAIRS = (
    "on/off high/low open/closed up/down t/f y/n h/l hi/lo active/inactive enabled/disabled "
    "running/stopped unlocked/locked detected/clear home/not_home rising/falling "
    "present/absent wahr/falsch vrai/faux verdadero/falso 0x1/0x0"
)
STATES = {
    word: kind
    for pair in _PAIRS.split()
    for word, kind in zip(pair.split("/"), (TRUE, ZERO), strict=True)
}
MISSING = re.compile(
    r"(?i)\s*(n/?a|<na>|na[nt]|null|none|unknown|unavailable|bad|err(or)?|[xzu.?-]*|#[a-z/0]+[!?]?)\s*"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 5_000_000, 5_000, 200_000_000
SIDEWAYS = "if time runs along the rows, transpose the table"
_SAMPLE = 1000
_BUS = re.compile(r"\[\d+(:|\.\.)\d+\]$")


def tidy(text: str) -> str:
    """``text`` without padding, and with its accents composed."""
    return unicodedata.normalize("NFC", text.replace("\u200b", "").replace("\ufeff", "").strip())


def as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def number(text: str) -> float:
    """The value of ``text``, with a decimal point or comma, or NaN."""
    try:
        return float(text.replace("−", "-").replace(",", "."))
    except ValueError:
        return np.nan


def numbers(cells: pd.Series) -> Floats:
    """The values of a column, or NaN. The whole column decides whether a comma is a decimal one."""
    try:
        return np.array(pa.array(cells).cast("float64", safe=False))
    except (pa.ArrowException, OverflowError):
        texts = [unicodedata.normalize("NFKC", tidy(as_text(cell))) for cell in cells.tolist()]
        texts = [re.sub(r"[\s'’]", "", text).replace("−", "-") for text in texts]
    commas = [text for text in texts if "," in text]
    alike = all(text.count(",") == 1 and "." not in text for text in texts)
    grouping = "," if all(map(_GROUPED.fullmatch, commas)) and not alike else "."
    return np.array([number(re.sub(rf"[{grouping}](?=\d{{3}})", "", text)) for text in texts])


@functools.lru_cache(10_000)
def kind_of(text: str) -> int:
    try:
        return _NUMBERS.get(float(text), OTHER)
    except ValueError:
        word = unicodedata.normalize("NFKC", tidy(text)).lower()
        return _WORDS.get(word, STATES.get(word, _NUMBERS.get(number(word), OTHER)))


def booleans(cells: Iterable[str]) -> int:
    """How many of ``cells`` are Boolean."""
    return sum(kind_of(cell) < BLANK for cell in cells)


def kinds_of(cells: pd.Series | pd.Index) -> NDArray[np.uint8]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return kinds_of(cells.array.categories).take(cells.array.codes)
    if cells.dtype == bool:
        return np.asarray(cells) * np.uint8(TRUE)
    kinds = np.full(len(cells), OTHER, np.uint8)
    if cells.dtype.kind in "iuf":
        for value, kind in _NUMBERS.items():
            kinds[np.asarray(cells) == value] = kind
    elif cells.dtype.kind not in "mM":
        texts = (cells.map(as_text) if cells.dtype == object else cells).astype(str)
        likely = ~np.asarray(texts.str.contains("[2-9]"))  # far quicker than kind_of
        kinds[likely] = list(map(kind_of, texts[likely].tolist()))
    return kinds


class Column:
    """A name and some cells, whose index holds the numbers that the user sees for their rows.

    Attributes:
        counts: The number of cells of each kind.
        others: The first cells of the kind ``OTHER``, as text, and a later one if it differs.
    """

    def __init__(self, name: str, values: pd.Series) -> None:
        kinds = kinds_of(values)
        self.name, self.cells = name, values
        self.counts = np.array([np.count_nonzero(kinds == kind) for kind in range(OTHER + 1)])
        others = values[kinds == OTHER]
        self.others = [as_text(cell) for cell in others.iloc[:_SAMPLE]]
        if len(set(self.others)) == 1:
            self.others += map(as_text, others.drop_duplicates().iloc[1:2])

    @cached_property
    def has_two_levels(self) -> bool:
        """Whether it has one logic value and one other, as 0 and 3.3 or open and shut."""
        if len(set(self.others)) != 1 or MISSING.fullmatch(self.others[0]):
            return False
        is_no_slip = self.counts[OTHER] >= min(10, len(self.cells) / 20)
        return bool(np.count_nonzero(self.counts) == 2 and self.counts[:MINUS].any() and is_no_slip)

    @cached_property
    def is_foreign(self) -> bool:
        """Whether it is plainly not Boolean, rather than Boolean with bad cells."""
        rows, booleans = len(self.cells), self.counts[:BLANK]
        if not self.others or self.has_two_levels:
            return not booleans.any()
        values = [text for text in self.others if not MISSING.fullmatch(text)]
        others = self.counts[OTHER] * len(values) / len(self.others)
        levels = {value for value in map(number, values) if np.isfinite(value)}
        scale = bool(levels) or np.count_nonzero(booleans) == 1  # 0, 1, 2; or off, heat, cool
        common = others >= max(10, rows / 20)
        varied = len(levels) >= 10 or (len(set(values)) > 1 and 5 * others >= rows)
        is_bus = values and _BUS.search(self.name)
        return bool(others >= booleans.sum() or varied or (scale and common) or is_bus)

    def check(self, bad: np.ndarray, fault: str, advice: str = "") -> None:
        """Raise for the first of the ``bad`` cells, if there is one."""
        if bad.any():
            row, text = self.cells.index[bad.argmax()], as_text(self.cells.iloc[bad.argmax()])
            what = f"{quoted(text)} {fault}" if tidy(text) else "the cell is missing"
            raise ValueError(f"row {row}, column {quoted(self.name)}: {what}{advice}")

    def numbers(self) -> Floats:
        values = numbers(self.cells)
        self.check(~np.isfinite(values), "is not a number, or Boolean")
        return values

    def signs(self, ones_are_logic: bool) -> Signs:
        kinds = kinds_of(self.cells)
        if self.has_two_levels:  # the other value is the opposite of the logic one
            return np.where((kinds == OTHER) == bool(self.counts[ZERO]), np.int8(-1), np.int8(1))
        advice = "; correct it, or delete the row"
        if 100 * self.counts[BLANK:].sum() >= len(kinds):
            advice = "; give each row a state, or leave the column out with --ignore"
        self.check(kinds >= BLANK, "is not Boolean (±1, 0/1, true/false, on/off, ...)", advice)
        logic, minus = (kinds == ZERO) | (kinds == TRUE), kinds == MINUS
        if minus.any() and logic.any() and not (minus | (kinds == ZERO)).all():
            rarer = min(minus, logic, key=np.count_nonzero)
            self.check(rarer, "is out of place: the column mixes -1 with 0 and 1, or with true")
        return 1 - 2 * (kinds != ZERO if ones_are_logic and not minus.any() else minus).view("i1")


Table = dict[str, Column]


def check_size(rows: int, columns: int, advice: str = "") -> None:
    """Refuse a table that is past a limit."""
    for what, size, limit in (
        ("rows", rows, MAX_ROWS),
        ("columns", columns, MAX_COLUMNS),
        ("cells", rows * columns, MAX_CELLS),
    ):
        if size > limit:
            hint = f"; {advice}" if advice else ""
            raise ValueError(f"a table may have at most {limit:,} {what}, got {size:,}{hint}")


def table_of(header: Iterable[str], columns: Iterable[object], notes: list[str]) -> Table:
    """Columns by name. Each is an array, or a series whose index numbers its rows."""
    names, table = [tidy(name) for name in header], {}
    repeated = [name for name, uses in Counter(names).items() if name and uses > 1]
    notes += remarks({"names that come more than once are numbered": repeated})
    for j, (name, values) in enumerate(zip(names, columns, strict=True), 1):
        if isinstance(values, np.ndarray):
            if values.ndim > 1:
                raise ValueError(f"each field must hold one value a row, got shape {values.shape}")
            values = values.astype(values.dtype.newbyteorder("="), copy=False)
            kind = object if values.dtype.kind in "OSU" else None  # or None would become NaN
            values = pd.Series(values, range(1, len(values) + 1), kind, copy=False)
        name = f"{name} (column {j})" if name in repeated else name or f"column {j}"
        table[name] = Column(name, values)
    return table


def states(columns: Sequence[Column], notes: list[str]) -> Signs:
    """Each of ``columns`` as a row of ±1. One that holds only ones follows the others."""
    levels = [f"{tidy(c.others[0])} in {c.name}" for c in columns if c.has_two_levels]
    notes += remarks({"read as the opposite of the column's other value": levels})
    if logic := any(column.counts[[ZERO, TRUE, OTHER]].any() for column in columns):
        notes.append("0, false, off and the like are read as +1, and their opposites as -1.")
    pa.default_memory_pool().release_unused()  # reading peaks here, with the table held twice
    signs = (column.signs(logic) for column in columns)
    return np.fromiter(signs, (np.int8, len(columns[0].cells)), len(columns))
