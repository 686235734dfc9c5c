"""Finding the header among the first rows of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from tdjunta.trajectories._read.columns import (
    BLANK,
    MISSING,
    SIDEWAYS,
    STATES,
    booleans,
    check_size,
    kind_of,
    number,
    tidy,
)

Row = tuple[int, list[str]]  # its number in the file, and its cells
HEAD = 200  # the rows in which the header is sought, besides comments
COMMENT = re.compile(r"\s*(#|;|%|//|META |FRAME-)")  # the last two are sigrok's


def extent(cells: list[str]) -> int:
    """The number of cells, up to the last that is not blank."""
    return next((j for j in range(len(cells), 0, -1) if kind_of(cells[j - 1]) != BLANK), 0)


def read_head(rows: Iterator[Row]) -> tuple[list[Row], int]:
    """The first rows that are not empty, and the number of empty ones among them."""
    head, comments, empty = [], 0, 0
    for row in rows:
        if width := extent(row[1]):
            check_size(0, width, SIDEWAYS)
            head.append(row)
            comments += bool(COMMENT.match(row[1][0])) and comments < 10 * HEAD
        empty += not width
        if len(head) == HEAD + comments:
            break
    if not head:
        raise ValueError("the file holds no data")
    return head, empty


def is_plain_data(cells: list[str]) -> bool:
    """Whether a row is mostly Boolean, in spellings that no title or header would use."""
    filled = [tidy(cell) for cell in cells if tidy(cell)]
    numbered = filled[:3] == ["0", "1", "2"]  # the default header of a data frame
    plain = booleans(cell for cell in filled if cell.lower() not in STATES)
    return not numbered and plain >= max(2, len(filled) / 2)


def data_rows(head: Sequence[Row]) -> list[int]:
    """The rows that are mostly Boolean or, if few are, those that are Boolean where most are."""
    data = [i for i, (_, cells) in enumerate(head) if is_plain_data(cells)]
    if data and len(data) > 0.9 * (len(head) - data[0]):
        return data
    places = [{j for j, cell in enumerate(cells) if kind_of(cell) < BLANK} for _, cells in head]
    tally = Counter(chain.from_iterable(places))
    usual = {j for j, n in tally.items() if 2 * n > max(tally.values()) > 1}
    found = [i for i, (_, cells) in enumerate(head) if usual and usual <= places[i]]
    return [i for i in found if [tidy(cell) for cell in head[i][1][:3]] != ["0", "1", "2"]] or data


def _uncommented(cells: list[str], width: int, label: str | None) -> list[str]:
    """A comment as the header that NumPy writes, if it is as wide as the data."""
    words = re.split(r"[,;\s]+", " ".join(cells).strip().lstrip("#%/ "))
    if len(words) == width != extent(cells) and label in words:
        return words
    if tidy(cells[0]) in ("#", "%") and extent(cells) == width + 1:
        return [cell.rstrip(",") for cell in cells[1:]]
    return [cells[0].removeprefix("# "), *cells[1:]]


def _is_units(cells: list[str]) -> bool:
    """Whether a row below the header holds only words, such as units, or a time and gaps."""
    if len(cells) > 2 and all(map(MISSING.fullmatch, cells[1:])):
        return True
    return not booleans(cells) and not re.search(r"\d\d|\b\d", " ".join(cells))


def _is_data_too(cells: list[str], below: list[str]) -> bool:
    """Whether a row just above the data starts with a time of the same form, or repeats numbers."""
    form, usual = (re.sub(r"\d+", "0", tidy(row[0])) for row in (cells, below))
    timed = form == usual and form[:1] == "0" and not booleans([cells[0], below[0]])
    values = [number(cell) for cell in cells[: extent(cells)]]
    return timed or (len(set(values)) < len(values) and bool(np.isfinite(values).all()))


def _names_label(cells: list[str], label: str | None) -> bool:
    """Whether a row has the label beside other names, and no Boolean, number or time."""
    others = [name for name in map(tidy, cells) if name and name != label]
    worded = not any(booleans([name]) or re.search(r"^[-+.]*\d|\d:\d", name) for name in others)
    return label in [*map(tidy, cells)] and len(others) > 1 and worded


def find_header(head: Sequence[Row], label: str | None) -> tuple[list[str], int, int]:
    """The columns' names, and the rows of ``head`` that are above them and above the data.

    The header is as wide as the data. Of several such rows it is one that is no comment; then one
    with the label; then the first with no name twice and no empty row below, as a title might have.
    """
    first = next((i for i, (_, cells) in enumerate(head) if label in [*map(tidy, cells)]), 0)
    named = first if _names_label(head[first][1], label) else -1
    data = [i for i in data_rows(head) if i > named]  # settings above the header can look Boolean
    data = [i for i in data if not re.match("#[a-z]", head[i][1][0])] or data  # so can comments
    while data and data[0] > named + 1 and _is_data_too(head[data[0] - 1][1], head[data[0]][1]):
        data.insert(0, data[0] - 1)
    usual = Counter(extent(head[i][1]) for i in data or range(len(head))).most_common(1)[0][0]
    rows = [cells for _, cells in head[: data[0] if data else None]]
    marked = [i for i, cells in enumerate(rows) if COMMENT.match(cells[0])]
    remarks = [i for i in marked if tidy(rows[i][0]) not in ("#", "%") or extent(rows[i]) != usual]
    for i in remarks:
        rows[i] = _uncommented(rows[i], usual, label)
    widths = [extent(cells) for cells in rows]
    fitting = [i for i, width in enumerate(widths) if width == usual]
    nearly = [i for i, width in enumerate(widths) if 2 * width > usual and i not in remarks]
    if data and rows and widths[-1] == len(head[data[0]][1]) > usual:  # it names empty columns too
        nearly.append(len(rows) - 1)
    if not fitting and not nearly:
        return _with_channels([""] * usual, rows), len(rows), len(rows)

    def demerit(i: int) -> tuple[bool, bool, int]:
        names = [name for name in map(tidy, rows[i]) if name]
        apart = i < fitting[-1] and head[i + 1][0] > head[i][0] + 1
        is_title = len(set(names)) < len(names) or apart
        lacks_label = label not in names if data else i != named  # an event has it too
        return i in remarks, lacks_label, -i if i in remarks else is_title

    if len(nearly) > 1 and any(number(cell) > 0 for cell in rows[nearly[-1]][usual:]):
        nearly.pop()  # an oscilloscope's units, with its settings to their right
    i = min(fitting, key=demerit) if fitting else nearly[-1]
    names = [tidy(cell) for cell in rows[i][: max(widths[i], usual)]]
    if len(names) == usual - 1 and 2 * booleans(head[j][1][0] for j in data) < len(data):
        names.insert(0, "")  # R gives its row names no heading
    if len(names) < usual:
        raise ValueError(
            f"row {head[i][0]}: the header has {len(names)} names, for {usual} columns; name each"
        )
    start = (
        len(rows) if data and all(_is_units(cells[:usual]) for cells in rows[i + 1 :]) else i + 1
    )
    return _with_channels(names, rows[: i + 1]), i, start


def _with_channels(names: list[str], above: list[list[str]]) -> list[str]:
    """sigrok heads each column "logic", or nothing, and lists the channels in a comment."""
    for cells in above:
        if found := re.match(r"; Channels \(\d+/\d+\): (.*)", ",".join(cells)):
            channels = [tidy(name) for name in found[1].split(",")]
            end = len(names) - (names[-1] == "Trigger")
            heads = names[:end][-len(channels) :]
            if len(heads) == len(channels) and {*heads} & {"logic", "", tidy(cells[0])}:
                return names[: end - len(channels)] + channels + names[end:]
    return names
