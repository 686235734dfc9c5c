"""Delimited text: its delimiter and its rows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TextIO

import pyarrow.csv

from tdjunta.trajectories._read import rows
from tdjunta.trajectories._read.columns import Table, booleans
from tdjunta.trajectories._read.header import HEAD, Row

_DELIMITERS = "\t;,| "  # a tie goes to the earlier
_REMARKS = ("# ", "% ")
_BLOCK = 2**22  # characters


def _merit(delimiter: str, lines: list[str]) -> tuple[int, int]:
    """The Boolean cells that ``delimiter`` yields; failing those, the rows that it splits."""
    split = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
    whole = (cell for cells in split for cell in cells if not cell.endswith(","))
    return booleans(whole), sum(len(cells) > 1 for cells in split)


def _parse(lines: list[str], delimiter: str, width: int) -> list[pyarrow.Array]:
    """``lines`` as columns, or none unless each is a row of this ``width``, as pyarrow needs."""
    text = "".join(lines)
    if '"' in text and (' "' in text or text.count('"') % 2):
        return []  # it also takes no quotation mark after a space
    types = {str(j): pyarrow.dictionary("int32", "string") for j in range(width)}
    try:
        found = pyarrow.csv.read_csv(
            io.BytesIO(text.encode()),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=4 * _BLOCK, column_names=types),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types),
        )
    except pyarrow.ArrowInvalid:
        return []
    return [column.combine_chunks() for column in found.columns] if len(found) == len(lines) else []


def table(file: TextIO, label: str | None, notes: list[str]) -> Table:
    length = sum(text.count("\n") for text in iter(lambda: file.read(_BLOCK), ""))
    file.seek(0)
    sample = list(islice((line[:100_000] for line in file if line[:2] not in _REMARKS), HEAD))
    delimiter = max(_DELIMITERS, key=lambda delimiter: _merit(delimiter, sample))
    file.seek(0)
    # A quotation mark in a comment opens no cell.
    lines = (s.replace('"', "") if s[:2] in _REMARKS and s.count('"') == 1 else s for s in file)
    if delimiter == " ":
        lines = (line.replace("\t", " ") for line in lines)
    done, spanning = 0, []  # the lines that are read, and the rows with a line break in a cell

    def records(block: Sequence[str] = ()) -> Iterator[Row]:
        """The rows that start in ``block``, or all that are left. They may be of any length."""
        nonlocal done
        reader = csv.reader(chain(block, lines), delimiter=delimiter, skipinitialspace=True)
        start = done
        try:
            for cells in reader:
                if (last := start + reader.line_num) > (row := done + 1):
                    spanning.append(row)
                    held = re.split(f"[{delimiter}\n]", "".join(c for c in cells if "\n" in c))
                    if len(held) >= len(cells) and 2 * booleans(held) >= max(booleans(cells), 2):
                        raise csv.Error(f"a quoted cell swallows the rows down to {last}")
                done = last
                yield row, cells
                if block and reader.line_num >= len(block):
                    return
        except csv.Error as error:
            raise ValueError(f"row {done + 1}: {error}; is a quotation mark left open?") from None

    def blocks(width: int) -> Iterator[rows.Block]:
        nonlocal done
        while block := list(islice(lines, _BLOCK // 2 // (width + 8))):
            if columns := _parse(block, delimiter, width):
                yield range(done + 1, done + 1 + len(block)), columns
                done += len(block)
            else:
                yield rows.block(list(records(block)))

    found = rows.table(records(), label, notes, length, blocks)
    if spanning:
        notes.append(f"rows with a line break in a cell: {len(spanning):,}, from {spanning[0]}.")
    return found
