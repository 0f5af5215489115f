"""Finds which column of a path's file holds each signal."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from followsuit.errors import ScenarioError
from followsuit.logs.samples import named_columns
from followsuit.logs.titles import (
    agent_columns,
    joint_aliases,
    joint_columns,
    misplaced,
    outline,
    time_column,
)
from followsuit.phrases import count, listing, quote, suggest
from followsuit.scenario.path_signals import Signals
from followsuit.sheets.sheet import Sheet
from followsuit.sheets.units import last_unit

Named = Sequence[str | int] | Mapping[str, str | int]
"""`leader.columns`: the time's and then each signal's, or a table by the signals' names."""
_SYNONYMS = (("speed", "velocity", "vel"), "v"), (("acceleration", "accel", "acc"), "a")
"""Titles that mean the same, and the letter by which a plant may call that state."""


class Columns(NamedTuple):
    sheet: Sheet
    time: int
    signals: dict[int, int]
    """The column of each signal that has one. The agents' signals follow each other."""
    guessed: bool = False
    """Whether there are titles, and yet only the order told which is which."""
    named: bool = False
    """Whether the user listed them."""


def find_columns(sheet: Sheet, signals: Signals, agents: int, named: Named | None) -> Columns:
    """By `named`, or else by the titles, or else in order."""
    if named is not None:
        return _as_named(sheet, signals, named)
    names = [name.casefold() for name in signals.names]
    aliases = joint_aliases(signals.joints) if signals.joints else [[name] for name in names]
    titled = time_column(sheet)
    time = 0 if titled is None or sheet.header[titled] in names else titled
    found = (
        _by_title(sheet, signals) if agents == 1 else dict(enumerate(agent_columns(sheet, aliases, agents)))
    )
    wanted = agents * len(names)
    if time in found.values() or len(set(found.values())) < len(found):
        found = {}
    if len(found) == wanted and (time == titled or len(sheet.columns) == wanted + 1):
        return Columns(sheet, time, found)

    rest = [column for column in range(len(sheet.columns)) if column != time]
    if sheet.header[:1] == ("",) and time and len(rest) > wanted:
        rest = rest[1:]  # The row numbers that pandas and R write.
    wrong = None
    if len(rest) == wanted:
        parts = [rest[start : start + len(names)] for start in range(0, wanted, len(names))]
        clashes = [misplaced(sheet, part, aliases, "angle" if signals.joints else None) for part in parts]
        clashes += [column for signal, column in found.items() if rest[signal] != column]
        if (wrong := next((column for column in clashes if column is not None), None)) is None:
            return Columns(sheet, time, dict(enumerate(rest)), bool(sheet.header))
    if agents == 1 and (time == titled or len(rest) == len(found)) and signals.derivable(list(found)):
        return Columns(sheet, time, found)

    fix = f"Give the time, then {listing(signals.names)}"
    if agents > 1:
        fix += f" for each of {count(agents, 'agent')}, or title each like agent2_{signals.names[0]}."
    else:
        fix += (
            ", or title them so."
            if "leader" not in sheet.key
            else ", or list their columns in leader.columns."
        )
    if wrong is None or wrong not in rest:
        sheet.refuse(f"has {outline(sheet)}", fix)
    belongs = signals.names[rest.index(wrong) % len(names)]
    sheet.refuse(f"has the column {quote(sheet.header[wrong])} where {belongs} belongs", fix)


def _as_named(sheet: Sheet, signals: Signals, named: Named) -> Columns:
    if not isinstance(named, Mapping):
        if len(named) != 1 + len(signals.names):
            fix = f"List the time, then {listing(signals.names)}."
            raise ScenarioError("leader.columns", f"It lists {count(len(named), 'column')}.", fix)
        sheet, (time, *columns) = named_columns(sheet, named)
        return Columns(sheet, time, dict(enumerate(columns)), named=True)
    places = {name: k for names in (signals.joints, signals.names) for k, name in enumerate(names)}
    for name in named.keys() - {"time", *places}:
        raise ScenarioError(
            f"leader.columns.{name}", "The leader has no such signal.", suggest(name, ["time", *places])
        )
    given = {places[name]: column for name, column in named.items() if name != "time"}
    if not signals.derivable(list(given)):
        lacking = (name for k, name in enumerate(signals.names) if k not in given)
        raise ScenarioError(
            "leader.columns", f"It has no column for {listing(lacking)}.", "Name one for each."
        )
    sheet, (time, *columns) = named_columns(
        sheet, [named.get("time", 1 + (time_column(sheet) or 0)), *given.values()]
    )
    return Columns(sheet, time, dict(zip(given, columns, strict=True)), named=True)


def _by_title(sheet: Sheet, signals: Signals) -> dict[int, int]:
    if signals.joints and (columns := joint_columns(sheet, signals.joints, "angle")):
        return dict(enumerate(columns))
    names = [name.casefold() for name in signals.names]
    if signals.joints and f"q{len(names) + 1}" in sheet.header:
        return {}  # It is the path of a longer arm.
    found = {}
    for signal, name in enumerate(names):
        same = [word for words, letter in _SYNONYMS if name in (*words, letter) for word in words]
        titled = (_titled(sheet, word) for word in (name, *same) if word == name or word not in names)
        if (column := next((column for column in titled if column is not None), None)) is not None:
            found[signal] = column
    return found


def _titled(sheet: Sheet, name: str) -> int | None:
    """The column whose title is `name`, or `name` and a unit."""
    if (column := sheet.find(name)) is not None:
        return column
    pattern = re.compile(rf"{re.escape(name)}(?: in |[\s_/]+)[^\s_]+(?:_(?:s|h)2?)?")
    titles = enumerate(sheet.header)
    return next((k for k, title in titles if pattern.fullmatch(title) and last_unit(title, "state")), None)
