"""Tells from a table's titles which column is the time, and which belongs to each joint."""

import re
from collections.abc import Sequence

from followsuit.phrases import count, listing, quote
from followsuit.sheets.sheet import Sheet
from followsuit.sheets.units import UNITS

STAMP = "header stamp"
"""The title of the time at which a robot took each sample, which is preferred to any other."""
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
    if STAMP in sheet.header:
        return sheet.header.index(STAMP)
    return next((k for k, title in enumerate(sheet.header) if stem(title, "time") in WORDS["time"]), None)


def title_of(sheet: Sheet, column: int) -> str:
    return quote(sheet.header[column]) if sheet.header and sheet.header[column] else str(column + 1)


def outline(sheet: Sheet) -> str:
    """What a file has, for a message that says it is not what is needed."""
    if not sheet.added:
        return count(len(sheet.columns), "column")
    titles = (quote(title) for title in sheet.header[-sheet.added :] if not RATE.search(title))
    return f"the columns {listing(titles, most=16)}"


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
    field = "position" if kind == "angle" else "effort"
    ends = [f"/{joint.casefold()}/{field}" for joint in joints]
    exact = [[k for k, title in enumerate(sheet.header) if f"/{title}".endswith(end)] for end in ends]
    if all(exact):
        if several := next((found for found in exact if len(found) > 1), None):
            cause = f"has both {listing(title_of(sheet, k) for k in several[:2])}"
            sheet.refuse(cause, "List the columns that you mean, in leader.columns or with --columns.")
        return [found[0] for found in exact]
    # Where cells name the joints, the numbers in the file's own titles do not.
    own = len(sheet.header) - sheet.added if sheet.added else 0
    titles = ["other"] * own + [_spaced(title) for title in sheet.header[own:]]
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
            columns = [dict(numbered)[number] for number in wanted]
            return columns if misplaced(sheet, columns, [[joint] for joint in joints], None) is None else []
    return []


def joint_aliases(joints: Sequence[str]) -> list[list[str]]:
    """An arm's joints go by their names and their numbers."""
    return [
        [name, *(f"{word}{k}" for word in ("q", "j", "joint", "theta"))] for k, name in enumerate(joints, 1)
    ]


def misplaced(
    sheet: Sheet, columns: Sequence[int], signals: Sequence[Sequence[str]], kind: str | None
) -> int | None:
    """The first of the columns whose title says that it is not the signal in its place.

    `signals` has the names that each may go by, and `kind` is that of a joint's signals.
    """
    if not sheet.header:
        return None
    titles = [f" {_spaced(sheet.header[column])} " for column in columns]
    numbers = [int(found[0]) if len(found := re.findall(r"\d{1,9}", title)) == 1 else 0 for title in titles]
    ordered = sorted(numbers) if kind and len(set(numbers)) == len(numbers) else numbers
    for place, (column, title) in enumerate(zip(columns, titles, strict=True)):
        named = [any(f" {_spaced(name).removesuffix(' joint')} " in title for name in own) for own in signals]
        if not named[place] and (any(named) or numbers[place] != ordered[place]):
            return column
        if kind and title.strip() != _spaced(signals[place][0]):
            says = {
                other for other, words in WORDS.items() if any(len(w) > 2 for w in words & {*title.split()})
            }
            rate = RATE.search(sheet.header[column].removeprefix("qd"))  # In a path, qd is the desired angle.
            if rate or (says and kind not in says):
                return column
    return None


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
