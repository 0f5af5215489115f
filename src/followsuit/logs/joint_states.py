"""Logs that name their joints in cells, as ROS does. Each joint gains columns such as "elbow/position"."""

import re
from dataclasses import replace

import numpy as np

from followsuit.logs.titles import STAMP, time_column
from followsuit.parameters import Indices
from followsuit.sheets.reading import UNTITLED, check_size, read_sheet
from followsuit.sheets.sheet import MISSING, Cells, Sheet, is_value

_FIELDS = ("position", "velocity", "effort")
_INDEXED = re.compile(r"(.*?)(name|position|velocity|effort)[._/\[]?(\d{1,4})\]?")
_ECHOED = re.compile(r"\d+,\d+,[^,\n]*,((?:[^\W\d][^,\n]*,)+)(?=-?[\d.]|nan)")
"""A line of `ros2 topic echo --csv`: seconds, nanoseconds, the frame, and the names before the numbers."""
_NAME_TITLES = ("name", "joint", "joint_name", "joint name", "joint_id", "joint_index")


def read_log_sheet(text: str, key: str, name: str) -> Sheet:
    """The table in a log's text. The file's own columns keep their places."""
    sheet = _with_echo_header(text, key, name) or read_sheet(
        text, key, name, ragged="field.name0" in text[:9999]
    )
    if "%time" in sheet.header:
        units = tuple(
            unit or "ns" * (title == "%time") for title, unit in zip(sheet.header, sheet.units, strict=True)
        )
        sheet = replace(sheet, units=units)
    sheet = _lists_spread(sheet)
    named = _by_message(sheet)
    return _by_row(sheet) if named is None else named


def _with_echo_header(text: str, key: str, name: str) -> Sheet | None:
    if not (line := _ECHOED.match(text)) or any(cell in MISSING for cell in line[1].split(",")[:-1]):
        return None
    size, values = line[1].count(","), text[line.end() :].partition("\n")[0].rstrip().split(",")
    # An empty list takes one empty cell.
    velocities = 1 if values[size : size + 1] == [""] else size
    sizes = zip(("name", *_FIELDS), (size, size, velocities, size), strict=True)
    titles = ["stamp.sec", "stamp.nanosec", "frame", *(f"field.{f}{k}" for f, n in sizes for k in range(n))]
    sheet = read_sheet(f"{','.join(titles)}\n{text}", key, name, ragged=True)
    return replace(sheet, lines=sheet.lines - 1)


def _with(sheet: Sheet, added: dict[tuple[str, str], Cells]) -> Sheet:
    """`added` has the cells of each new title and unit."""
    if not added:
        return sheet
    titles, units = zip(*added, strict=True)
    columns = np.concatenate([sheet.columns, np.array(list(added.values()), sheet.columns.dtype)])
    return replace(sheet, header=sheet.header + titles, units=sheet.units + units, columns=columns)


def _lists_spread(sheet: Sheet) -> Sheet:
    """Python's exporters put a whole list in one cell, as "['elbow', 'wrist']"."""
    added = {}
    for title, cells in zip(sheet.header, sheet.columns, strict=False):
        if title.endswith(("name", *_FIELDS)) and re.match(r"[\[(]|array\(", cells[0]):
            lists = [re.findall(r"[^\s,'\"\[\]()]+", re.sub(r"array\(('d')?", "", cell)) for cell in cells]
            check_size(len(lists) * max(map(len, lists)), sheet.key, sheet.name)
            for k in range(max(map(len, lists))):
                added[f"{title}{k}", ""] = np.array(["".join(items[k : k + 1]) for items in lists])
    return _with(sheet, added)


def _by_message(sheet: Sheet) -> Sheet | None:
    """A row has name0, name1, ..., position0, position1, .... Rows may differ in their names."""
    places: dict[tuple[str, str], dict[int, int]] = {}
    for column, title in enumerate(sheet.header):
        if match := _INDEXED.fullmatch(title):
            places.setdefault((match[1], match[2]), {})[int(match[3])] = column
    prefixes = [prefix for prefix, field in places if field == "name" and (prefix, "position") in places]
    if not prefixes:
        return None
    joints = _Joints(_stamped(sheet))
    for prefix in prefixes:
        names = places[prefix, "name"]
        fields = {field: places[prefix, field] for field in _FIELDS if (prefix, field) in places}
        own, sizes = prefix if len(prefixes) > 1 else "", _name_counts(sheet, names, prefix)
        for size in np.unique(sizes).tolist():
            rows = np.flatnonzero(sizes == size)
            first = min(names.values())
            for index in sorted(names) if size == len(names) else range(size):
                if size == len(names):
                    found = {field: columns[index] for field, columns in fields.items() if index in columns}
                    joints.add(names[index], found, rows, own)
                else:  # The header is that of the first message, and another's fields follow its own names.
                    after = {field: first + (1 + k) * size + index for k, field in enumerate(_FIELDS)}
                    joints.add(first + index, after, rows, own)
    return joints.sheet()


def _name_counts(sheet: Sheet, names: dict[int, int], prefix: str) -> Indices:
    """How many names each row has. Only `rostopic` and `ros2 topic` let that shift the other cells."""
    counts = np.full(len(sheet.lines), len(names))
    if prefix != "field.":
        return counts
    counts[:], going = 0, np.arange(len(counts))
    for cells in sheet.columns[min(names.values()) :]:
        going = going[[not (cell in MISSING or is_value(cell)) for cell in cells[going].tolist()]]
        if not len(going):
            break
        counts[going] += 1
    # In a row as long as the others, a word is a faulty number and no further name.
    widths = len(sheet.columns) - (sheet.columns != "")[::-1].argmax(axis=0)
    titled = len(sheet.header) - sheet.header.count(UNTITLED)
    return np.where(np.isin(widths, [titled, *np.unique(widths[counts == len(names)])]), len(names), counts)


def _by_row(sheet: Sheet) -> Sheet:
    """A row has one joint: its name or number, and its values."""
    column = next((k for k, title in enumerate(sheet.header) if title in _NAME_TITLES), None)
    if column is None or not 1 < len(set(sheet.columns[column].tolist())) <= len(sheet.lines) / 2:
        return sheet
    numeric = [k for k, cells in enumerate(sheet.columns) if k != column and any(map(is_value, cells[:99]))]
    time = time_column(sheet) or 0
    numbered = all(map(str.isdecimal, sheet.columns[column, :99]))
    if not numbered and any(map(is_value, sheet.columns[column, :99])):
        return sheet  # The angles of a joint that is called "joint".
    joints = _Joints(sheet)
    fields = {sheet.header[k]: k for k in numeric if k != time}
    joints.add(column, fields, np.arange(len(sheet.lines)), "joint " * numbered)
    return joints.sheet()


class _Joints:
    """Collects cells into a column for each joint and field, which is empty on the rows of other joints."""

    def __init__(self, sheet: Sheet) -> None:
        self.source, self.columns = sheet, dict[tuple[str, str], Cells]()

    def add(self, names: int, fields: dict[str, int], rows: Indices, prefix: str) -> None:
        """On these rows, the column `names` names the joint whose values are in the columns `fields`."""
        sheet, groups = self.source, dict[str, list[int]]()
        for row, joint in zip(rows.tolist(), sheet.columns[names, rows].tolist(), strict=True):
            groups.setdefault(joint.casefold(), []).append(row)
        groups.pop("", None)
        for joint, own in groups.items():
            for field, column in fields.items():
                if column >= len(sheet.columns):
                    continue
                title = f"{prefix}{joint}/{field}", sheet.units[column]
                if title not in self.columns:
                    check_size((len(self.columns) + 1) * len(sheet.lines), sheet.key, sheet.name)
                    self.columns[title] = np.zeros(len(sheet.lines), sheet.columns.dtype)
                self.columns[title][own] = sheet.columns[column, own]

    def sheet(self) -> Sheet:
        return replace(_with(self.source, self.columns), added=len(self.columns))


def _stamped(sheet: Sheet) -> Sheet:
    """A message's own stamp is closer to the truth than when it was received, unless it was left unset."""
    parts = {"sec": 10**9, "secs": 10**9, "nsec": 1, "nsecs": 1, "nanosec": 1}
    scales = {
        column: 1 if title == "field.header.stamp" else parts[re.split(r"[./_]", title)[-1]]
        for column, title in enumerate(sheet.header)
        if re.fullmatch(rf"field\.header\.stamp|(header[./_])?stamp[./_]({'|'.join(parts)})", title)
    }
    if sorted(scales.values()) not in ([1], [1, 10**9]):
        return sheet
    try:
        stamps = sum(scale * sheet.columns[column].astype(np.int64) for column, scale in scales.items())
    except (ValueError, OverflowError):
        return sheet
    if np.min(stamps) == 0 and np.count_nonzero(stamps) < 0.99 * len(sheet.lines) - 1:
        return sheet
    if len(np.unique(stamps)) < len(sheet.lines) / 4:
        return sheet
    return _with(sheet, {(STAMP, "ns"): np.asarray(stamps - np.min(stamps)).astype(sheet.columns.dtype)})
