"""Reads a recorded path from a CSV file: the leader's, or every agent's offset."""

import re
from collections.abc import Sequence

import numpy as np

from followsuit.phrases import count, listing
from followsuit.plants.path import Spline
from followsuit.scenario.context import Context
from followsuit.tables import read_sheet

_UNSAFE_UNIT = re.compile(r"ms|us|µs|ns|min|deg|degs|degrees?|°|mm|cm", re.IGNORECASE)
_LARGEST = 1e100


def read_path(
    context: Context, key: str, name: str, signals: Sequence[str], agents: int, spacing: float | None
) -> Spline:
    """The columns are the time, then the `signals` of each agent in turn. The first row is time zero."""
    from followsuit.plants.smoothing import smooth_path

    sheet = read_sheet(context.read(key, name), key, name)
    if len(sheet.columns) != 1 + agents * len(signals):
        each = f" for each of {count(agents, 'agent')}" if agents > 1 else ""
        sheet.refuse(
            f"has {count(len(sheet.columns), 'column')}", f"Give the time, then {listing(signals)}{each}."
        )
    for title, unit in zip(sheet.header, sheet.units, strict=True):
        if _UNSAFE_UNIT.fullmatch(unit) or _UNSAFE_UNIT.fullmatch(title.partition("_")[2]):
            sheet.refuse(
                f"has the column {title!r} in other units than SI", "Use seconds, radians and metres."
            )
    time = sheet.find("time", "t") or 0
    columns = [column for column in range(len(sheet.columns)) if column != time]
    named = [sheet.find(signal.casefold()) for signal in signals]
    if set(named) == set(columns):
        columns.sort(key=named.index)
    times, values = sheet.numbers(time), np.column_stack([sheet.numbers(column) for column in columns])
    if max(np.abs(times).max(), np.abs(values).max()) > _LARGEST:
        sheet.refuse(f"has a number over {_LARGEST:g}", "Remove its row.")
    if len(times) < 2:
        sheet.refuse("has one row", "Give two or more.")
    if (stalled := np.diff(times) < 1e-12).any():
        sheet.refuse(
            f"does not advance in time on line {sheet.lines[stalled.argmax() + 1]}",
            "Sort it by time, without repeats.",
        )
    return smooth_path(times - times[0], values.reshape(len(times), agents, -1), spacing)
