"""Finds the time, the angles and the torques among a log's columns, and their units."""

import math
import re
from collections.abc import Sequence

from followsuit.phrases import count, listing, quote, suggest
from followsuit.tables import Sheet

WORDS = {
    "time": {"t", "time", "times", "timestamp", "stamp", "sec", "seconds"},
    "angle": {"", "q", "pos", "position", "angle", "theta", "θ", "th"},
    "torque": {"tau", "τ", "torque", "trq", "effort", "eff", "u", "force", "moment"},
}
UNITS = {
    "time": {"s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60},
    "angle": {"rad": 1, "m": 1, "mm": 1e-3} | dict.fromkeys(("deg", "degree", "degrees", "°"), math.pi / 180),
    "torque": {"nm": 1, "n": 1, "mnm": 1e-3, "nmm": 1e-3, "ncm": 1e-2, "knm": 1e3},
}
_USUAL = {"time": "s", "angle": "rad or deg", "torque": "N m"}
_FILLERS = {"joint", "j", "axis", "actual", "measured", "meas", "field", "header", "state", "states"}
_OTHER = re.compile(r"vel|speed|acc|dot|omega|\bd+q|\bqd|\b[vw]\d|curr")
_TOKEN = re.compile(r"[^\W\d_]+|\d+|°")


def find_columns(sheet: Sheet, joints: Sequence[str], named: Sequence[str] | None) -> tuple[list[int], bool]:
    """The columns of the time, each angle and each torque, and whether only their order told which."""
    n, total = len(joints), len(sheet.columns)
    if named is not None:
        if len(named) != 1 + 2 * n or len(set(named)) != len(named):
            sheet.refuse(
                f"needs {1 + 2 * n} different columns named, not {len(set(named))}",
                f"Name the time, {count(n, 'angle')} and {count(n, 'torque')}.",
            )
        return [_column(sheet, str(name)) for name in named], False
    times = [k for k, title in enumerate(sheet.header) if _stem(title, "time") in WORDS["time"]]
    angles, torques = (_per_joint(sheet, joints, kind) for kind in ("angle", "torque"))
    time = times[0] if times else 0
    if angles and torques and time not in angles + torques:
        return [time, *angles, *torques], False
    rest = [k for k in range(total) if k not in (time, *angles, *torques)]
    guessed = [time, *(angles or rest[:n]), *(torques or rest[-n:])]
    if (
        total != 1 + 2 * n
        or len(set(guessed)) != total
        or any(_OTHER.search(title) for title in sheet.header)
    ):
        missing = "angle" if not angles else "torque" if not torques else "time"
        sheet.refuse(
            f"has {count(total, 'column')}, and their names do not show the {missing}s of {listing(joints)}",
            f"Head them time, q1 to q{n} and tau1 to tau{n}, or list them in that order with --columns.",
        )
    return guessed, True


def unit_factor(sheet: Sheet, column: int, kind: str) -> float | None:
    """What turns the column into SI, if its title has a unit: in brackets, or as its last word."""
    if not sheet.header:
        return None
    unit = re.sub(r"[\s.·*_-]", "", sheet.units[column].casefold())
    if unit and unit not in UNITS[kind]:
        sheet.refuse(
            f"gives the {kind} {quote(sheet.header[column])} in {quote(sheet.units[column])}",
            f"Convert it to {_USUAL[kind]}.",
        )
    words = _TOKEN.findall(sheet.header[column])
    return UNITS[kind].get(unit or (words[-1] if words[1:] else ""))


def _column(sheet: Sheet, name: str) -> int:
    """By its title, with or without the unit, or by its number from 1."""
    title = re.sub(r"[(\[].*", "", name).strip().casefold()
    if title.isdecimal() and len(title) < 9 and 1 <= int(title) <= len(sheet.columns):
        return int(title) - 1
    found = sheet.find(title)
    if found is None:
        fix = (
            suggest(title, sheet.header) if sheet.header else f"Give numbers from 1 to {len(sheet.columns)}."
        )
        sheet.refuse(f"has no column {quote(name)}", fix)
    return found


def _stem(title: str, kind: str) -> str:
    """The title's words, less numbers, fillers and a unit."""
    words = [word for word in _TOKEN.findall(title) if word not in _FILLERS and not word.isdecimal()]
    return "".join(words[:-1] if words[1:] and words[-1] in UNITS[kind] else words)


def _per_joint(sheet: Sheet, joints: Sequence[str], kind: str) -> list[int]:
    """The columns of one kind, by the joints' names or else by numbers from 0 or 1. Empty if some lack."""
    titles = [" ".join(_TOKEN.findall(title)) for title in sheet.header]
    by_name = []
    for joint in joints:
        name = re.compile(rf"\b{' '.join(_TOKEN.findall(joint.casefold()))}\b(?! \d)")
        rests = {k: name.sub("", title, 1) for k, title in enumerate(titles) if name.search(title)}
        by_name.append([k for k, rest in rests.items() if _stem(rest, kind) in WORDS[kind]])
    if all(len(found) == 1 for found in by_name) and len({found[0] for found in by_name}) == len(joints):
        return [found[0] for found in by_name]

    numbered = [
        (numbers[0].lstrip("0") or "0", k)
        for k, title in enumerate(titles)
        if len(numbers := re.findall(r"\d+", title)) == 1 and _stem(title, kind) in WORDS[kind]
    ]
    for first in (0, 1):
        wanted = [str(first + k) for k in range(len(joints))]
        if sorted(number for number, _ in numbered) == sorted(wanted):
            return [dict(numbered)[number] for number in wanted]
    return []
