"""Sorts what a user gives to `identify` into a log for each agent."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.identification.fuzzy.logs import WORDS, load_sheets, sheet_log
from followsuit.identification.log import Log, from_arrays
from followsuit.phrases import count, listing
from followsuit.results.result import Result, load_result
from followsuit.sheets.sheet import Sheet
from followsuit.simulation.system import System


def agents_logs(
    system: System, given: Any, agent: int | None, columns: Sequence[str | int] | None
) -> dict[int, Log]:
    """By agent, from zero. With an `agent`, only its log. One log that names no agent is the first's."""
    if is_list(given) and len(given) > 1:
        found = {i: one_of(_opened(each), i) for i, each in listed(given, system.graph.agents).items()}
    else:
        found = _opened(given[0] if is_list(given) else given)
    if agent is not None or None in found:
        found = {agent or 1: one_of(found, agent or 1)}
    return _read(system, found, columns)


def is_list(given: Any) -> bool:
    return isinstance(given, list | tuple) and len(given) > 0 and all(map(_is_log, given))


def listed(given: Any, agents: int) -> dict[Any, Any]:
    """A list's logs by agent."""
    if len(given) not in (1, agents):
        fix = "Give one for each agent, with None where there is none, or a single log."
        raise ScenarioError("log", f"There are {count(len(given), 'log')} for {count(agents, 'agent')}.", fix)
    return {i if len(given) > 1 else None: each for i, each in enumerate(given, 1) if each is not None}


def _is_log(item: Any) -> bool:
    """As opposed to the time, the states or the inputs of one."""
    if item is None or isinstance(item, str | PathLike | Result):
        return True
    return isinstance(item, list | tuple) and len(item) == 3 and hasattr(item[0], "__len__")


def _opened(log: Any) -> dict[Any, Any]:
    """The rows or the arrays of each agent in it, or under None those of an agent that it does not name."""
    if isinstance(log, str | PathLike):
        if Path(log).suffix.lower() != ".npz":
            return load_sheets(Path(log))
        log = load_result(log)
    if isinstance(log, Result):
        pairs = enumerate(zip(log.states, log.inputs, strict=True), 1)
        return {i if len(log.states) > 1 else None: _Padded((log.time, *pair)) for i, pair in pairs}
    if isinstance(log, list | tuple) and len(log) == 3 and all(getattr(a, "ndim", 0) == 3 for a in log[1:]):
        return {i: (log[0], *pair) for i, pair in enumerate(zip(*log[1:], strict=False), 1)}
    return {None: log}


class _Padded(tuple[Any, ...]):
    """A result's arrays, which have rows of zeros where an agent has fewer signals than another."""


def one_of(found: dict[Any, Any], agent: int) -> Any:
    if None not in found and agent not in found:
        cause = f"It holds the agents {listing(found)}, and not agent {agent}."
        raise ScenarioError("log", cause, "Choose one that it has, or give a log of that agent.")
    return found.get(agent, found.get(None))


def _read(system: System, found: dict[Any, Any], columns: Sequence[str | int] | None) -> dict[int, Log]:
    logs = {}
    for agent, log in found.items():
        if agent not in range(1, system.graph.agents + 1):
            fix = f"Number them 1 to {system.graph.agents}, as the scenario does."
            raise ScenarioError("log", f"It holds agent {agent}, which the scenario does not have.", fix)
        model = system.group_of(agent).model
        n, m = sizes = len(model.states), len(model.inputs)
        if isinstance(log, Sheet):
            logs[agent - 1] = sheet_log(log, model, columns, agent if log.find("agent") is not None else None)
            continue
        if isinstance(log, _Padded) and not np.nan_to_num(np.vstack([log[1][n:], log[2][m:]])).any():
            log = log[0], log[1][:n], log[2][:m]
        logs[agent - 1] = from_arrays(log, f"the log of agent {agent}", sizes, WORDS)
    return logs
