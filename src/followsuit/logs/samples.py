"""The chosen columns of a log as samples at common times, in SI units."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from followsuit.logs.titles import title_of
from followsuit.parameters import Array, Indices
from followsuit.phrases import count, quote
from followsuit.sheets.sheet import Sheet, split_title
from followsuit.sheets.units import unit_factor

FEW = 50
"""Fewer rows than this are waypoints, of which none can be spared, and too few to tell noise from motion."""


class Samples(NamedTuple):
    """`times` are seconds from the first sample, in the order of the file. `values` is (time, signal)."""

    times: Array
    values: Array
    lines: Indices
    timed: bool
    """Whether the file shows the unit of its time."""
    notes: list[str]


def named_columns(sheet: Sheet, names: Sequence[str | int]) -> tuple[Sheet, list[int]]:
    """The columns that a user lists. A unit after a name, as in "3 (deg)", replaces the column's own."""
    chosen, blank = [sheet.column(name) for name in names], ("",) * len(sheet.columns)
    units = list(sheet.units or blank)
    for place, (name, column) in enumerate(zip(names, chosen, strict=True)):
        if column in chosen[:place]:
            sheet.refuse(
                f"has its column {quote(name)} named twice", "Name a different column for each signal."
            )
        units[column] = split_title(str(name))[1] or units[column]
    return replace(sheet, header=sheet.header or blank, units=tuple(units)), chosen


def read_samples(sheet: Sheet, time: int, columns: Sequence[int], kinds: Sequence[str | None]) -> Samples:
    """`kinds` tells which units each column may have. With None, its title states no unit.

    Rows that hold none of the columns belong to other topics. Columns that are on different rows are
    interpolated at the times of the first.
    """
    present = ~np.array([sheet.missing(column) for column in columns])
    if not (filled := present.any(axis=1)).all():
        title = title_of(sheet, columns[int(filled.argmin())])
        sheet.refuse(f"has nothing in the column {title}", "Record it, or choose another column.")
    alone = len(sheet.columns) == 1 + len(columns)
    used, few = present.any(axis=0) | alone, present.sum(axis=1).max() < FEW
    rows = used & (few | ~sheet.missing(time))
    if not rows.any():
        sheet.refuse("has no time on the rows of its signals", "Put them on the same rows.")
    sheet, present = sheet.only(rows), present[:, rows]
    times, timed = _seconds(sheet, time)
    factors = [
        (kind and unit_factor(sheet, column, kind)) or 1.0
        for column, kind in zip(columns, kinds, strict=True)
    ]

    def numbers(signal: int, chosen: np.ndarray) -> Array:
        return sheet.numbers(columns[signal], rows=chosen).clip(-1e290, 1e290) * factors[signal]

    whole, notes = present.all(axis=0), []
    if whole.any() and 2 * whole.sum() >= present.sum(axis=1).min():
        whole |= few
        if skipped := int(used.sum() - whole.sum()):
            notes.append(f"Skipped for a missing value: {count(skipped, 'row')}.")
        values = [numbers(signal, whole) for signal in range(len(columns))]
        return Samples(times[whole] - times[whole][0], np.transpose(values), sheet.lines[whole], timed, notes)

    own = [times[mine] for mine in present]
    for mine, at in zip(present, own, strict=True):
        if (back := np.diff(at) < 0).any():
            line = sheet.lines[mine][back.argmax() + 1]
            sheet.refuse(
                f"goes back in time on line {line}", "Sort it by time, and keep one recording a file."
            )
    values, kept = [numbers(signal, mine) for signal, mine in enumerate(present)], present[0]
    if not all(np.array_equal(at, own[0]) for at in own):
        start, end = (
            pick(at[side] if len(at) else np.nan for at in own) for pick, side in ((max, 0), (min, -1))
        )
        if few or not (kept := kept & (times >= start) & (times <= end)).any():
            sheet.refuse("gives its signals at different times", "Give every signal at each time.")
        turned = [unwrapped(v) if kind == "angle" else v for v, kind in zip(values, kinds, strict=True)]
        values = [np.interp(times[kept], at, signal) for at, signal in zip(own, turned, strict=True)]
        notes.append("Signals with times of their own were interpolated at those of the first.")
    return Samples(times[kept] - times[kept][0], np.transpose(values), sheet.lines[kept], timed, notes)


def unwrapped(angles: Array) -> Array:
    """A recorded angle without its jumps, if it keeps within one turn."""
    return np.unwrap(angles, discont=1.5 * math.pi) if np.ptp(angles) < 1.001 * math.tau else angles


def _seconds(sheet: Sheet, column: int) -> tuple[Array, bool]:
    """The column as seconds since its first row, and whether the file shows its unit."""
    if (times := sheet.clock(column)) is not None:
        return times, True
    times, factor = sheet.numbers(column).clip(-1e300, 1e300), unit_factor(sheet, column, "time")
    # A count since 1970 shows its unit by its size.
    epochs = (scale for scale in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < times[0] * scale < 5e9)
    factor = factor or next(epochs, None)
    return (times - times[0]) * (factor or 1.0), factor is not None
