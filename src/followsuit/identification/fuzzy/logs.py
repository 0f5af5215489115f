"""Each agent's log of its states and inputs, from a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from followsuit.identification.log import Log, agents_in, from_columns, listed_columns, of_agent
from followsuit.logs.bags import read_recording
from followsuit.logs.joint_states import read_log_sheet
from followsuit.logs.titles import misplaced, outline, time_column
from followsuit.phrases import listing
from followsuit.plants.plant import Plant
from followsuit.sheets.sheet import Sheet

WORDS = ("state", "input")


def load_sheets(path: Path) -> dict[int | None, Sheet]:
    """The rows of each agent. A file without an `agent` column has them all under None."""
    sheet = read_log_sheet(read_recording(path, "log"), "log", str(path))
    if sheet.find("agent") is None:
        return {None: sheet}
    present = np.unique(agents_in(sheet))
    if (present % 1).any():
        sheet.refuse("has an agent whose number is not whole", "Number the agents from 1.")
    return {int(agent): of_agent(sheet, agent) for agent in present}


def sheet_log(sheet: Sheet, plant: Plant, columns: Sequence[str | int] | None, agent: int | None) -> Log:
    n, names = len(plant.states), [name.casefold() for name in (*plant.states, *plant.inputs)]
    if columns is None:
        chosen, by_order = _find_columns(sheet, names)
    else:
        (sheet, chosen), by_order = listed_columns(sheet, columns, (n, len(plant.inputs)), WORDS), False
    # The end of a signal's own name, as in "v_in", is no unit.
    titled = [bool(sheet.header) and (sheet.units[k] or not _is(sheet.header[k], names)) for k in chosen[1:]]
    kinds = ["state" if unit else None for unit in titled]
    log = from_columns(sheet, chosen, by_order, (kinds[:n], kinds[n:]), WORDS)
    return replace(log, name=f"{log.name} for agent {agent}") if agent else log


def _is(title: str, names: Sequence[str]) -> bool:
    """A result's title holds each agent's name for the signal, as in "heading/vx"."""
    return not set(names).isdisjoint(title.split("/"))


def _find_columns(sheet: Sheet, names: Sequence[str]) -> tuple[list[int], bool]:
    """The columns of the time and of each signal, and whether only their order told which."""
    time = time_column(sheet) or 0
    rest = [k for k in range(len(sheet.columns)) if k not in (time, sheet.find("agent"))]
    named = [[k for k in rest if sheet.header and _is(sheet.header[k], [name])] for name in names]
    if all(len(found) == 1 for found in named) and len(set(names)) == len(names):
        return [time, *(found[0] for found in named)], False
    if len(rest) != len(names) or misplaced(sheet, rest, [[name] for name in names], None) is not None:
        missing = [name for name, found in zip(names, named, strict=True) if len(found) != 1] or names
        sheet.refuse(
            f"has {outline(sheet)}, and their names do not show which holds {listing(missing, 'or')}",
            f"Head them {listing(['time', *names], most=30)}, or list them in that order with --columns.",
        )
    return [time, *rest], True
