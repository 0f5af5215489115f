"""The units that a column's title may state, and what turns each into SI."""

import math
import re

from followsuit.phrases import quote
from followsuit.sheets.sheet import Sheet


def _table(*rows: tuple[str, float]) -> dict[str, float]:
    return {name: factor for names, factor in rows for name in names.split()}


_TIMES = _table(
    ("s sec secs second seconds", 1.0),
    ("ms msec millis milliseconds", 1e-3),
    ("us μs usec micros microseconds", 1e-6),
    ("ns nsec nanoseconds", 1e-9),
    ("min minutes", 60.0),
    ("h hr hour hours", 3600.0),
)
_POSITIONS = _table(
    ("rad radian radians m meter meters metre metres", 1.0),
    ("deg degs degree degrees ° º", math.pi / 180),
    ("rev revs turns", math.tau),
    ("km", 1e3),
    ("cm", 1e-2),
    ("mm mrad", 1e-3),
    ("um μm micron microns urad μrad", 1e-6),
    ("in inch inches", 0.0254),
    ("ft feet", 0.3048),
    ("yd yards", 0.9144),
    ("mi mile miles", 1609.344),
)
_SPEEDS = _table(
    ("mps", 1.0),
    ("kmh kph kmph", 1 / 3.6),
    ("mph", 0.44704),
    ("kt kts knot knots", 1852 / 3600),
    ("rpm", math.tau / 60),
)
UNITS: dict[str, dict[str, float]] = {
    "time": _TIMES,
    "angle": _POSITIONS,
    "torque": {"nm": 1, "n": 1, "mnm": 1e-3, "nmm": 1e-3, "ncm": 1e-2, "knm": 1e3},
    "state": _POSITIONS | _SPEEDS,
}
"""By the kind of column, in any letter case. A state's unit may also be a product of these and `_SYMBOLS`."""
_PREFIXES = _table(("n", 1e-9), ("u μ µ", 1e-6), ("m", 1e-3), ("k", 1e3), ("M", 1e6)) | {"": 1.0}
_SYMBOLS = {
    **{
        prefix + symbol: scale * factor
        for symbol, factor in _table(("N Nm Pa J W V A Hz Ω ohm mol", 1), ("L l", 1e-3), ("bar", 1e5)).items()
        for prefix, scale in _PREFIXES.items()
    },
    **_table(("kg K °C pu 1", 1), ("nm", 1e-9), ("kn", _SPEEDS["knot"])),
}
_USUAL = {"time": "s", "angle": "rad or deg", "torque": "N m", "state": "SI units"}
_FACTOR = re.compile(r"(/?)\s*(1|°?[^\W\d_]+|°)\^?(-?\d)?[\s.·*]*")
_LAST_WORD = re.compile(r"(?:(?<=[\W\d_])(?:[^\W\d_]+|°)|(?<=.)(?:kmh|kph|kmph|mph|knots|rpm))$")
_LAST_RATE = re.compile(r"(?<=[\W\d_])([^\W\d_]+|°)(?:/|_per_|_)((?:s|sec|min|h)\^?[2²]?)$")
_UNCLEAR = ("in", "nm", "kn")
"""At the end of a title, where letter case is lost, these may be no unit, or one of two."""


def is_unit(text: str) -> bool:
    return any(_factor(text, kind) for kind in UNITS)


def unit_factor(sheet: Sheet, column: int, kind: str) -> float | None:
    """What turns the column into SI, if its title has a unit: in brackets, or as its last word."""
    if not sheet.header:
        return None
    title, unit = sheet.header[column], sheet.units[column]
    if unit.strip(" -"):
        if (factor := _factor(unit, kind)) is None:
            cause = f"gives the {kind} {quote(title)} in {quote(unit)}"
            sheet.refuse(
                cause, f"Convert it to {_USUAL[kind]}, or if it needs none, take that from its title."
            )
        return factor
    if kind in ("angle", "state") and (word := _LAST_WORD.search(title)) and word[0] in _UNCLEAR:
        cause = f"has the column {quote(title)}, whose last word may be a unit"
        sheet.refuse(cause, 'Put its unit in brackets, like "x (in)" or "x (m)".')
    return last_unit(title, kind)


def last_unit(title: str, kind: str) -> float | None:
    """The factor of the unit that ends a title, as in `time_ms` or `speed_km_h`."""
    if (
        kind == "state"
        and (rate := _LAST_RATE.search(title))
        and (factor := _product("/".join(rate.groups())))
    ):
        return factor
    word = _LAST_WORD.search(re.sub(r"^(time|timestamp)([mun]s)$", r"\1 \2", title))  # From timeMs.
    return UNITS[kind].get(word[0]) if word else None


def _factor(unit: str, kind: str) -> float | None:
    return _product(unit) if kind == "state" else UNITS[kind].get(re.sub(r"[\s.·*_-]", "", unit.casefold()))


def _product(unit: str) -> float | None:
    """Of factors with powers, such as km/h, m s^-2 or kN·m."""
    text = re.sub(r"ms(?=\^?-\d)", "m s", unit.strip().translate(str.maketrans("⁻¹²³", "-123")))
    if not 0 < len(text) < 40 or _FACTOR.sub("", text):
        return None
    total, sign = 1.0, 1
    for over, name, power in _FACTOR.findall(text):
        factor = _SYMBOLS.get(name) or UNITS["state"].get(name.casefold()) or _TIMES.get(name.casefold())
        if factor is None:
            return None
        sign = -1 if over else sign
        total *= factor ** (sign * int(power or 1))
    return total
