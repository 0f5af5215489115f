"""Reads a table of numbers from CSV text, as people and spreadsheets save it.

Commas, semicolons, tabs, bars or spaces may part the cells. Titles above the header, `#` comments,
empty rows and columns, and decimal commas are understood. Anything else names its line.
"""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NoReturn

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import quote

_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_UNIT = re.compile(r"[(\[](.*)[)\]]$")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|##+$)")
"""A spreadsheet's errors, such as #DIV/0!, are faulty cells and not comments."""


@dataclass(frozen=True)
class Sheet:
    """The cells of the file `name`, which the scenario's `key` points to."""

    key: str
    name: str
    header: tuple[str, ...]
    """A name for each column, in lower case and without its bracketed unit. Empty if there is no header."""
    units: tuple[str, ...]
    """For each name, the unit in its brackets, or else an empty string."""
    columns: list[tuple[str, ...]]
    lines: list[int]
    """The line of the file on which each row stands."""

    def find(self, *names: str) -> int | None:
        """The column with one of these names."""
        found = [index for index, name in enumerate(self.header) if name in names]
        if len(found) > 1:
            self.refuse(f"has {len(found)} columns that mean '{names[0]}'", "Rename or remove all but one.")
        return found[0] if found else None

    def numbers(self, column: int, empty: float | None = None) -> Array:
        """A column as finite numbers, (row,). `empty` stands in for empty cells, if they are allowed."""
        cells = self.columns[column]
        commas = [cell for cell in cells if "," in cell]
        if commas and (all(map(_THOUSANDS.fullmatch, commas)) or any("." in cell for cell in cells)):
            self._refuse_cell(column, commas[0], "whose comma may mark decimals or thousands")
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None if cell else empty
            if value is None or not math.isfinite(value):
                self._refuse_cell(column, cell, "which is not a finite number")
            values[row] = value
        return values

    def refuse(self, cause: str, fix: str) -> NoReturn:
        raise ScenarioError(self.key, f"{self.name} {cause}.", fix)

    def _refuse_cell(self, column: int, cell: str, why: str) -> NoReturn:
        line = self.lines[self.columns[column].index(cell)]
        title = quote(self.header[column]) if self.header and self.header[column] else column + 1
        content = f"{quote(cell)}, {why}," if cell else "an empty cell"
        self.refuse(
            f"has {content} on line {line} in column {title}", "Write it like 1234.5, or remove the row."
        )


def read_sheet(text: str, key: str, name: str) -> Sheet:
    """The table in `text`, the content of the file `name`."""
    try:
        delimiter = max(
            "\t;,| ", key=lambda mark: sum(_numeric(row) for _, row in islice(_rows(text, mark), 100))
        )
        numbered = list(_rows(text, delimiter))
    except csv.Error as error:
        raise ScenarioError(key, f"{name} is not CSV: {error}.", "Look for an unclosed quote.") from None
    rows = [row for _, row in numbered]
    start = next((index for index, row in enumerate(rows) if _numeric(row) > 1), None)
    if start is None:
        raise ScenarioError(key, f"{name} has no rows of numbers.", "Save it as CSV, one record a line.")
    # Above the numbers, a lone cell is a title. A row that holds a number is a faulty record.
    while start and _filled(rows[start - 1]) > 1 and _numeric(rows[start - 1]):
        start -= 1
    above = [row for row in rows[:start] if _filled(row) > 1]
    header = above.pop() if above else []
    if above and all(cell in ("", "-") or _UNIT.match(cell) for cell in header):  # A row of units.
        header = [f"{name} {unit.strip('-')}" for name, unit in zip_longest(above[-1], header, fillvalue="")]
    columns = [column for column in zip_longest(header, *rows[start:], fillvalue="") if any(column)]
    titles = [(*_UNIT.split(column[0]), "") for column in columns if header]
    names, units = tuple(title[0].strip().casefold() for title in titles), tuple(title[1] for title in titles)
    lines = [line for line, _ in numbered[start:]]
    return Sheet(key, name, names, units, [column[1:] for column in columns], lines)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is neither empty nor a comment, with its line number."""
    lines = io.StringIO(text.replace("\N{MINUS SIGN}", "-"), newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not _COMMENT.match(cells[0]):
            yield reader.line_num, cells


def _numeric(row: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in row)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))
