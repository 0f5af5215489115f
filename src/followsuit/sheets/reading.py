"""Finds the table in CSV text.

Commas, semicolons, tabs, bars or spaces may part the cells. Titles above the header, a row of units
below it, `#` and `%` comments, and empty rows and columns are understood.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import TypeAlias

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Indices
from followsuit.phrases import count
from followsuit.sheets.sheet import MISSING, NUMBER, UNIT, Cells, Sheet, is_value, split_title
from followsuit.sheets.units import is_unit

Row: TypeAlias = list[str]

TOP = 500
"""The numbers must start within this many rows."""
UNTITLED = "untitled"
_CHUNK = 500
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|##+$)|%(?!(?i:time)$)|```")
"""A spreadsheet's errors, such as #DIV/0!, are faulty cells, and %time starts the header of a ROS log."""
_LANDMARK = re.compile(r"(t|time|timestamp|sender|source)([ _]?[(\[].*|[_/]\w+)?", re.IGNORECASE)
"""A title by which a header is told from another comment, or from a record."""
_LIST = re.compile(r"[\[(](?=.*\.)[-+\d.e, \n]+[\])]")
_ONE_WORD = re.compile(r"[^\W\d][^\s:=]*( ?[(\[].*)?")


def read_sheet(text: str, key: str, name: str, *, ragged: bool = False) -> Sheet:
    """The table in `text`, the content of the file `name`. With `ragged`, rows may outrun the header."""
    start, size = text[: 2**22], text.count("\n") + text.count("\r") - text.count("\r\n")
    try:
        delimiter = max("\t;,| ", key=lambda mark: (_score(start[: 2**17], mark), mark in start))
        rows = _rows(text, delimiter)
        top = list(islice(rows, TOP))
        first = _first_record([row for _, row in top])
        if first is None:
            raise ScenarioError(key, f"{name} has no rows of numbers.", "Save it as CSV, one record a line.")
        cells, lines = _cells(chain(top[first:], rows), size, key, name)
        if any("\n" in cell for cell in cells[:, -1]) and text.count('"') % 2:
            raise csv.Error("its last cell runs over several lines")
        header = _header([row for _, row in top[:first]]) or _commented(start, lines[0], len(cells))
    except csv.Error as error:
        raise ScenarioError(key, f"{name} is not CSV: {error}.", "Look for an unclosed quote.") from None
    if ragged:
        header += [UNTITLED] * (len(cells) - len(header))
    for column in cells[len(header) :] if header else ():
        if stray := next((line for line, cell in zip(lines, column, strict=True) if is_value(cell)), None):
            cause = f"{name} has more numbers on line {stray} than its {count(len(header), 'title')}."
            raise ScenarioError(key, cause, "Give each column a title, and write decimals with a point.")
    filled = (cells != "").any(axis=1)
    kept = [k for k in range(len(cells)) if filled[k] or any(header[k : k + 1])]
    if len(header) > len(cells):  # Columns that have a title and nothing else.
        kept += range(len(cells), len(header))
        check_size(size * len(header), key, name)
        cells = np.concatenate([cells, np.zeros((len(header) - len(cells), len(lines)), cells.dtype)])
    titles = [split_title("".join(header[k : k + 1])) for k in kept if header]
    names, units = tuple(title[0] for title in titles), tuple(title[1] for title in titles)
    return Sheet(key, name, names, units, cells if len(kept) == len(cells) else cells[kept], lines)


def _lines(text: str) -> Iterator[str]:
    # A StringIO would take four bytes for each character.
    plain = text.replace("\N{MINUS SIGN}", "-").encode(errors="replace")
    return io.TextIOWrapper(io.BytesIO(plain), encoding="utf-8")


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Each row that is neither empty nor a comment, with its line number, up to its last filled cell."""
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = list(map(str.strip, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _COMMENT.match(cells[0]):
            yield reader.line_num, cells


def _score(text: str, delimiter: str) -> int:
    return sum(_values(row) for _, row in islice(_rows(text, delimiter), TOP) if len(row) > 1)


def _first_record(rows: list[Row]) -> int | None:
    first = next((index for index, row in enumerate(rows) if _values(row) > 1), None)
    if first is None:
        return None
    # Export details such as "Range,0,100" hold numbers too, but then a header follows.
    for index in range(first, len(rows) - 1):
        if is_value(next(filter(None, rows[index]))):
            break
        if not _is_record(rows[index]) and len(rows[index]) >= _values(rows[index + 1]) > 1:
            first = index + 1
            break
    while first and _is_record(rows[first - 1]):
        first -= 1
    return first


def _is_record(row: Row) -> bool:
    """Whether a row above the numbers is a faulty record, rather than a title or the header."""
    mixed = _values(row) > 0 and _filled(row) > 1 and not _has_landmark(row)
    return mixed or all(cell in MISSING or is_value(cell) for cell in row)


def _has_landmark(row: Row) -> bool:
    return any(map(_LANDMARK.fullmatch, row))


def _header(above: list[Row]) -> Row:
    """The last row of titles, joined to the row of units under it if there is one."""
    units: Row = []
    if len(above) > 1 and _filled(above[-2]) > 1:
        known = [cell in ("", "-") or bool(UNIT.match(cell)) or is_unit(cell) for cell in above[-1]]
        under_time = (
            ok and cell
            for title, cell, ok in zip(*above[-2:], known, strict=False)
            if _LANDMARK.fullmatch(title)
        )
        units = above[-1] if (all(known) or any(under_time)) and not _has_landmark(above[-1]) else []
    names = next((row for row in reversed(above[: -1 if units else None]) if _filled(row) > 1), [])
    pairs = zip_longest(names, (unit.strip("-()[]") for unit in units), fillvalue="")
    return [f"{name} ({unit})" if unit else name for name, unit in pairs]


def _commented(text: str, line: int, width: int) -> Row:
    """The header in a comment above `line`, which is where numpy.savetxt puts it."""
    for comment in reversed([above for above in islice(_lines(text), line - 1) if above[0] in "#%"]):
        for parting in (r"[\t;,|]", r"\s+(?![\s(\[])"):
            titles = [title.strip(' "') for title in re.split(parting, comment.lstrip("#%").strip())]
            listed = "," in parting and all(map(_ONE_WORD.fullmatch, titles))
            if len(titles) == width and (listed or _has_landmark(titles) or {"from", "to"} <= set(titles)):
                return titles
    return []


def _cells(rows: Iterator[tuple[int, Row]], size: int, key: str, name: str) -> tuple[Cells, Indices]:
    """The cells (column, row) and each row's line. `size` is how many line ends the text has."""
    cells, lines, used = np.zeros((0, size + 1), np.dtypes.StringDType()), np.zeros(size + 1, np.intp), 0
    while chunk := list(islice(rows, _CHUNK)):
        numbers, records = zip(*chunk, strict=True)
        if (width := max(map(len, records))) > len(cells):
            check_size(size * width, key, name)
            cells, narrow = np.zeros((width, size + 1), cells.dtype), cells
            cells[: len(narrow), :used] = narrow[:, :used]
        place = slice(used, used := used + len(chunk))
        cells[:width, place], lines[place] = list(zip_longest(*records, fillvalue="")), numbers
    return cells[:, :used], lines[:used]


def check_size(cells: int, key: str, name: str) -> None:
    if cells > limits.CELLS:
        cause = f"{name} has {cells:,} cells, and the limit is {limits.CELLS:,}."
        raise ScenarioError(key, cause, "Keep fewer rows, or only the columns that are needed.")


def _values(row: Row) -> int:
    """How many numbers a row has. A cell may hold a list of them."""
    return sum(len(NUMBER.findall(cell)) if _LIST.fullmatch(cell) else is_value(cell) for cell in row)


def _filled(row: Row) -> int:
    return sum(map(bool, row))
