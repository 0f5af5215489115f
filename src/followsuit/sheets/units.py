"""The units that a column's title may state, and what turns each into SI."""

import math
import re

from followsuit.phrases import quote
from followsuit.sheets.sheet import Sheet

_TIMES = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
_POSITIONS = {
    **dict.fromkeys(("rad", "radian", "radians", "m"), 1.0),
    **dict.fromkeys(("deg", "degs", "degree", "degrees", "°", "º"), math.pi / 180),
    **{"mrad": 1e-3, "rev": math.tau, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "ft": 0.3048},
}
_RATES = {
    f"{position}/{time}{power}": _POSITIONS[position] / _TIMES[time] ** order
    for position in _POSITIONS
    for time in ("s", "sec", "min", "h")
    for power, order in (("", 1), ("2", 2), ("²", 2))
}
UNITS: dict[str, dict[str, float]] = {
    "time": _TIMES,
    "angle": _POSITIONS,
    "torque": {"nm": 1, "n": 1, "mnm": 1e-3, "nmm": 1e-3, "ncm": 1e-2, "knm": 1e3},
    "state": {**_POSITIONS, **_RATES, "rpm": math.tau / 60, "kmh": 1 / 3.6, "kph": 1 / 3.6, "mph": 0.44704},
}
"""By the kind of column. A state may also have a unit that is not here, and is then taken as it is."""
_USUAL = {"time": "s", "angle": "rad or deg", "torque": "N m"}
_LAST_WORD = re.compile(r"(?<![^\W\d_])(?:[^\W\d_]+|°)(?:/(?:s|sec|min|h)\^?[2²]?)?$")


def is_unit(text: str) -> bool:
    return any(_plain(text) in units for units in UNITS.values())


def unit_factor(sheet: Sheet, column: int, kind: str) -> float | None:
    """What turns the column into SI, if its title has a unit: in brackets, or as its last word."""
    if not sheet.header:
        return None
    title, unit = sheet.header[column], _plain(sheet.units[column])
    if unit and unit not in UNITS[kind] and kind in _USUAL:
        sheet.refuse(
            f"gives the {kind} {quote(title)} in {quote(sheet.units[column])}",
            f"Convert it to {_USUAL[kind]}.",
        )
    word = _LAST_WORD.search(re.sub(r"^(time|timestamp)([mun]s)$", r"\1 \2", title))  # From timeMs.
    return UNITS[kind].get(unit or (_plain(word[0]) if word and word.start() else ""))


def _plain(unit: str) -> str:
    return re.sub(r"[\s.·*^_-]", "", unit.casefold()).replace("°/", "deg/")
