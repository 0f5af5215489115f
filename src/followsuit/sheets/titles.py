"""Tells from a table's titles which column is the time, and which belongs to each joint."""

import re
from collections.abc import Sequence

from followsuit.parameters import Array
from followsuit.phrases import quote
from followsuit.sheets.sheet import Sheet
from followsuit.sheets.units import UNITS, unit_factor

WORDS = {
    "time": {"t", "time", "times", "timestamp", "stamp", "sec", "secs", "seconds", "elapsed", "elapsedtime"},
    "angle": {"", "q", "pos", "position", "angle", "theta", "θ", "th"},
    "torque": {"tau", "τ", "torque", "trq", "effort", "eff", "u", "force", "moment"},
}
RATE = re.compile(r"vel|speed|acc|dot|omega|\bd+q|\bqd|\b[vw]\d|curr")
"""In the title of a column that is neither an angle nor a torque."""
_FILLERS = {"joint", "j", "axis", "actual", "measured", "meas", "field", "header", "state", "states", "in"}
_TOKEN = re.compile(r"[^\W\d_]+|\d+|°")


def time_column(sheet: Sheet) -> int | None:
    return next((k for k, title in enumerate(sheet.header) if stem(title, "time") in WORDS["time"]), None)


def seconds(sheet: Sheet, column: int) -> tuple[Array, bool]:
    """The column as seconds since its first row, and whether the file shows its unit."""
    if (times := sheet.clock(column)) is not None:
        return times, True
    times, factor = sheet.numbers(column).clip(-1e300, 1e300), unit_factor(sheet, column, "time")
    # A count since 1970 shows its unit by its size.
    epochs = (scale for scale in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < times[0] * scale < 5e9)
    factor = factor or next(epochs, None)
    return (times - times[0]) * (factor or 1.0), factor is not None


def stem(title: str, kind: str) -> str:
    """The title's words, less numbers, fillers and a unit."""
    words = [word for word in _TOKEN.findall(title) if not word.isdecimal()]
    words = words[:-1] if words and words[-1] in UNITS[kind] and words[-1] != title else words
    return "".join(word for word in words if word not in _FILLERS)


def _spaced(name: str) -> str:
    """Its words and numbers in lower case, with a space between each."""
    return " ".join(_TOKEN.findall(name.casefold()))


def joint_columns(sheet: Sheet, joints: Sequence[str], kind: str) -> list[int]:
    """The columns of one kind, by the joints' names or else by numbers from 0 or 1. Empty if some lack."""
    titles = [_spaced(title) for title in sheet.header]
    by_name = []
    for joint in joints:
        # ROS names end in "_joint", which people leave out.
        words = _spaced(joint).removesuffix(" joint")
        name = re.compile(rf"\b{words}\b(?! \d)")
        rests = {k: name.sub("", title, 1) for k, title in enumerate(titles) if name.search(title)}
        by_name.append([k for k, rest in rests.items() if stem(rest, kind) in WORDS[kind]])
    if all(len(found) == 1 for found in by_name) and len({found[0] for found in by_name}) == len(joints):
        return [found[0] for found in by_name]

    numbered = [
        (numbers[0].lstrip("0") or "0", k)
        for k, title in enumerate(titles)
        if len(numbers := re.findall(r"\d+", title)) == 1 and stem(title, kind) in WORDS[kind]
    ]
    for first in (0, 1):
        wanted = [str(first + k) for k in range(len(joints))]
        if sorted(number for number, _ in numbered) == sorted(wanted):
            return [dict(numbered)[number] for number in wanted]
    return []


def agent_columns(sheet: Sheet, signals: Sequence[Sequence[str]], agents: int) -> list[int]:
    """Each agent's columns in turn, by titles such as "arm2_q1". Empty if the titles do not tell.

    `signals` has the names that each signal may go by.
    """
    pattern = {_spaced(name): k for k, own in enumerate(signals) for name in own}
    name = re.compile(rf"\b({'|'.join(sorted(pattern, key=len, reverse=True))})\b")
    found: dict[tuple[int, int], list[int]] = {}
    unsure = ""
    for column, title in enumerate(sheet.header):
        words = _spaced(title)
        if not (match := name.search(words)) or RATE.search(rest := name.sub("|", words, 1)):
            continue
        if len(numbers := re.findall(r"\d{1,9}", rest)) == 1:
            found.setdefault((int(numbers[0]), pattern[match[0]]), []).append(column)
            # In q1_2, either number may be the agent's.
            unsure = title if match[0][-1:].isdecimal() and re.search(r"\| \d", rest) else unsure
    for first in (0, 1):
        wanted = [found.get((first + agent, k), []) for agent in range(agents) for k in range(len(signals))]
        if len(found) == len(wanted) and all(len(columns) == 1 for columns in wanted):
            chosen = [column for (column,) in wanted]
            if unsure and chosen != sorted(chosen):
                cause = f"has the column {quote(unsure)}, in which either number may be the agent's"
                sheet.refuse(cause, "Title each like agent2_q1.")
            return chosen
    return []
