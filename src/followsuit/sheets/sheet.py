"""A table's cells, and its columns as numbers. A cell that is none is refused with its line."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from followsuit.errors import ScenarioError
from followsuit.parameters import Array, Indices
from followsuit.phrases import quote, suggest

Cells: TypeAlias = NDArray[Any]
"""Text, as NumPy's `StringDType`: far less memory than Python's strings."""

NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
MISSING = ("", "nan", "NaN", "NAN", "-nan", "NA", "na", "n/a", "N/A", "#N/A", "null", "NULL", "None", "none")
UNIT = re.compile(r"[(\[](?!\d+[)\]])([^(\[]*)[)\]]$")
"""A number in brackets is an index, as in q[0]."""
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_CLOCK = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}[T ])?[0-9]{2}:[0-9]{2}:[0-9]{2}([.,][0-9]{1,9})?Z?")


@dataclass(frozen=True, eq=False)
class Sheet:
    """The cells of the file `name`, which the scenario's `key` points to."""

    key: str
    name: str
    header: tuple[str, ...]
    """A name for each column, in lower case and without its bracketed unit. Empty if there is no header."""
    units: tuple[str, ...]
    """For each name, the unit in its brackets, or else an empty string."""
    columns: Cells
    """(column, row)"""
    lines: Indices
    """The line of the file on which each row stands."""
    added: int = 0
    """How many of the last columns were made from cells that name a joint."""

    def find(self, *names: str) -> int | None:
        """The column with one of these names."""
        found = [index for index, name in enumerate(self.header) if name in names]
        if len(found) > 1:
            self.refuse(f"has {len(found)} columns that mean '{names[0]}'", "Rename or remove all but one.")
        return found[0] if found else None

    def column(self, name: str | int) -> int:
        """The column that a user names: by its title, with or without the unit, or by its number from 1."""
        title = split_title(str(name))[0]
        if title.isdecimal() and len(title) < 9 and 1 <= int(title) <= len(self.columns):
            return int(title) - 1
        if (found := self.find(title)) is None:
            by_number = f"Give numbers from 1 to {len(self.columns)}."
            self.refuse(
                f"has no column {quote(name)}", suggest(title, self.header) if self.header else by_number
            )
        return found

    def only(self, rows: NDArray[np.bool_]) -> Self:
        return self if rows.all() else replace(self, columns=self.columns[:, rows], lines=self.lines[rows])

    def missing(self, column: int) -> NDArray[np.bool_]:
        """Which cells are empty, or say that they are."""
        cells, found = self.columns[column], np.zeros(len(self.lines), dtype=bool)
        short = np.flatnonzero(np.strings.str_len(cells) <= max(map(len, MISSING)))
        found[short] = [cell in MISSING for cell in cells[short].tolist()]
        return found

    def numbers(
        self, column: int, empty: float | None = None, rows: NDArray[np.bool_] | None = None
    ) -> Array:
        """A column, or these rows of it, as finite numbers. `empty` may stand in for empty cells."""
        cells = self._with_points(column)
        if rows is not None and not rows.all():
            cells = np.where(rows, cells, "0")
        if empty is not None:
            cells = np.where(cells == "", str(empty), cells)
        try:
            values = cells.astype(float)
        except ValueError:
            values = np.array([_number(cell) for cell in cells.tolist()])
        if (bad := ~np.isfinite(values) | _holds(cells, "_")).any():
            self._refuse_cell(column, bad.argmax(), "which is not a finite number")
        return values if rows is None else values[rows]

    def clock(self, column: int) -> Array | None:
        """Seconds since the first row, if the column is like 2026-03-01 14:05:00.25, or lacks the date."""
        cells = self.columns[column].tolist() if _CLOCK.fullmatch(self.columns[column, 0]) else None
        if cells is None:
            return None
        date = "" if "-" in cells[0] else "1970-01-01T"
        stamps = np.empty(len(cells), dtype="datetime64[ns]")
        for row, cell in enumerate(cells):
            try:
                stamps[row] = date + cell.replace(",", ".").rstrip("Z") if _CLOCK.fullmatch(cell) else "?"
            except ValueError:
                self._refuse_cell(column, row, "which is not a time", cells[0] if row else "14:05:00.25")
        return (stamps - stamps[0]) / np.timedelta64(1, "s")

    def refuse(self, cause: str, fix: str) -> NoReturn:
        raise ScenarioError(self.key, f"{self.name} {cause}.", fix)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Whether some number near the top has a comma that can mean nothing else."""
        top = self.columns[:, :1000]
        cells = top[_holds(top, ",")].tolist()
        return any(NUMBER.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in cells)

    def _with_points(self, column: int) -> Cells:
        """The cells with a point for each decimal comma. A mark that may part thousands is refused."""
        cells = self.columns[column]
        commas = _holds(cells, ",")
        if not (commas.any() or self._has_decimal_commas):
            return cells
        points = _holds(cells, ".")
        odd, mark = (points, "point") if self._has_decimal_commas and not commas.any() else (commas, "comma")
        unsure = odd.any() and all(map(_THOUSANDS.fullmatch, cells[odd]))
        if (commas.any() and points.any()) or (unsure and (mark == "point" or not self._has_decimal_commas)):
            self._refuse_cell(column, odd.argmax(), f"whose {mark} may mark decimals or thousands")
        return np.strings.replace(cells, ",", ".")

    def _refuse_cell(self, column: int, row: int | np.intp, why: str, like: str = "1234.5") -> NoReturn:
        cell = self.columns[column, row]
        title = quote(self.header[column]) if self.header and self.header[column] else column + 1
        content = f"{quote(cell)}, {why}," if cell else "an empty cell"
        self.refuse(
            f"has {content} on line {self.lines[row]} in column {title}",
            f"Write it like {like}, or remove the row.",
        )


def split_title(title: str) -> tuple[str, str]:
    """Its name in lower case, and the unit in its brackets or else an empty string."""
    name, unit, *_ = *UNIT.split(title.replace("(t)", "").strip()), ""
    return name.strip().casefold(), unit


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a time, rather than a title."""
    return bool(NUMBER.fullmatch(cell) or _CLOCK.fullmatch(cell))


def _holds(cells: Cells, mark: str) -> NDArray[np.bool_]:
    return np.strings.find(cells, mark) >= 0


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan
