"""Python objects as a scenario's tables, and tables as plain data."""

import numbers
import sys
from collections.abc import Iterator, Mapping
from os import PathLike, fspath
from typing import Any

import numpy as np
from pydantic import BaseModel

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.laws.kinds import kind_of
from followsuit.laws.law import Law
from followsuit.network.graph import Graph
from followsuit.parameters import PerAgent
from followsuit.plants.function import Constants, arguments
from followsuit.plants.plant import Plant
from followsuit.scenario.format import OBJECTS, PYTHON

_PLAIN = frozenset((float, int, bool, str, type(None)))


def as_table(name: str, value: Any, previous: Any = None) -> Any:
    """What a user passes for the table `name`, as that table or as a ready-made object."""
    if isinstance(value, OBJECTS.get(name, ())) or value is None:
        return value
    if name == "controller" and callable(getattr(value, "table", None)):
        value = value.table()  # A learned policy.
    if isinstance(value, Mapping | BaseModel) and not hasattr(value, "tocsr"):
        table = own_copy(value, name)
        if name == "agents" and isinstance(table.get("overrides"), list):
            table["overrides"] = [_override(override) for override in table["overrides"]]
        return table
    match name:
        case "graph":
            return _graph(value)
        case "plant":
            return _plant(value, previous)
        case "leader" if callable(value):
            return {"trajectory": value}
        case "controller" if isinstance(value, str):
            return {"kind": value}
        case "controller":
            fix = "Pass a kind, a table or an instance of a subclass of followsuit.Law, as in MyLaw()."
            raise ScenarioError(name, f"{_name(value)} is not a law.", fix)
    return own_copy(value, name)


def own_copy(value: Any, key: str, depth: int = 0) -> Any:
    """A copy in which arrays and tuples are lists. Other objects stay as they are."""
    if depth > limits.TABLE_DEPTH:
        raise ScenarioError(key, f"It nests over {limits.TABLE_DEPTH} deep.", "Use fewer brackets.")
    if type(value) is list and _PLAIN.issuperset(map(type, value)):
        return value.copy()
    if isinstance(value, PerAgent):
        value = value.values
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, BaseModel) and not isinstance(value, Law):
        given = value.model_fields_set | ({"kind"} & vars(value).keys())
        value = {name: item for name, item in value if name in given}
    if isinstance(value, Mapping):
        return {str(name): own_copy(item, key, depth + 1) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return [item if type(item) in _PLAIN else own_copy(item, key, depth + 1) for item in value]
    return fspath(value) if isinstance(value, PathLike) else value


def plain(value: Any) -> Any:
    """A copy fit for JSON and TOML. An object that holds code is only named."""
    if isinstance(value, Graph) and value.mix is not None:
        between = [edge for edge in value.edges() if edge[0]]
        return {"agents": value.agents, "edges": between, "pinning": value.leader_gains.tolist()}
    if isinstance(value, Graph):
        return {"agents": value.agents, "edges": value.edges()}
    if kind := kind_of(value):
        value = {"kind": kind, **own_copy({key: getattr(value, key) for key in value.model_fields_set}, "")}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [item if type(item) in _PLAIN else plain(item) for item in value]
    return value if type(value) in _PLAIN else {PYTHON: _name(value)}


def texts(value: Any) -> Iterator[str]:
    """Each key's value that is text, and so may name a file."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from texts(item)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for item in value:
            yield from texts(item)


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


def _override(override: Any) -> Any:
    if not isinstance(override, dict):
        return override
    return {
        name: as_table(name, item) if name in ("plant", "controller") else item
        for name, item in override.items()
    }


def _graph(value: Any) -> Any:
    if hasattr(value, "is_directed"):
        return Graph.from_networkx(value)
    if isinstance(value, str | PathLike):
        return {"file": fspath(value)}
    rows = value if hasattr(value, "tocsr") else own_copy(value, "graph")
    # No list of edges is square with zeros at [0][0] and [1][1]: its second edge would end at the leader.
    if hasattr(rows, "tocsr") or (isinstance(rows, list) and _is_adjacency(rows)):
        return Graph.from_adjacency(rows)
    return {"edges": rows}


def _is_adjacency(rows: list[Any]) -> bool:
    return all(isinstance(row, list) and len(row) == len(rows) and row[k] == 0 for k, row in enumerate(rows))


def _plant(value: Any, previous: Any) -> Any:
    if isinstance(value, Plant):
        return {"object": value}
    if isinstance(value, type) and issubclass(value, Plant):
        raise ScenarioError("plant", f"{_name(value)} is a class.", f"Pass an instance: {_name(value)}().")
    control = sys.modules.get("control")
    if control is not None and isinstance(value, getattr(control, "InputOutputSystem", ())):
        return _from_control(value, control)
    if isinstance(value, tuple | list) and len(value) == 2:
        return own_copy({"kind": "linear", "A": value[0], "B": value[1]}, "plant")
    if not callable(value):
        fix = "Pass a function, (A, B), a python-control system, a table or a followsuit.Plant."
        raise ScenarioError("plant", f"{_name(value)} is not a plant.", fix)
    if arguments(value) == 4 and isinstance(previous, dict) and "parameters" in previous:
        return {"function": value, "parameters": previous["parameters"]}
    return {"function": value}


def _from_control(system: Any, control: Any) -> dict[str, Any]:
    """The state equation of a python-control system. Its outputs play no part."""
    if system.isdtime(strict=True):
        fix = "Pass the continuous-time system, and set simulation.sample_time."
        raise ScenarioError("plant", "The system is in discrete time.", fix)
    if not isinstance(system, control.NonlinearIOSystem) or not system.nstates:
        raise ScenarioError(
            "plant", "The system names no states.", "Convert it with control.ss, or give states=."
        )
    labels = {"states": system.state_labels, "inputs": system.input_labels or None}
    if isinstance(system, control.StateSpace):
        return own_copy({"kind": "linear", "A": system.A, "B": system.B, **labels}, "plant")
    if isinstance(system, control.InterconnectedSystem):
        fix = "Write its state equation as one function, or pass its linearisation."
        raise ScenarioError("plant", "An interconnected system cannot be traced.", fix)
    scalars = {name: value for name, value in system.params.items() if _is_number(value)}
    table = own_copy({"function": system.updfcn, "parameters": scalars, **labels}, "plant")
    return {**table, "constants": Constants(system.params)}


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
