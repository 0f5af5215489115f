"""Sorts the agents into groups that share a plant, a law and a cost, as their overrides require."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array, Indices, PerAgent, rows
from followsuit.phrases import count, name_agents, suggest
from followsuit.plants.plant import Plant
from followsuit.scenario.arrays import per_agent
from followsuit.scenario.changes import merge
from followsuit.scenario.context import Context
from followsuit.scenario.format import read
from followsuit.scenario.tables.agents_table import Override
from followsuit.scenario.tables.graph_table import check_agents
from followsuit.scenario.tables.plant_tables import Values
from followsuit.scenario.validation import validate
from followsuit.simulation.system import Group

_TABLES = ("plant", "cost", "controller")


class _Parameters(Options):
    parameters: Values


@dataclass
class _Variant:
    """The tables of some agents, and the overrides that led to them."""

    tables: dict[str, Any]
    overrides: list[int] = field(default_factory=list)
    agents: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))


def build_plant(table: Any, context: Context) -> Plant:
    """The plant of a `[plant]` table, with a row for every agent in its per-agent parameters."""
    plant = read("plant", table, context)
    if not isinstance(plant, Plant):
        return plant.build(context)
    for name, value in plant.parameters.items():
        if isinstance(value, PerAgent):
            per_agent(list(rows(value)), context.agents, f"plant.parameters.{name}")
    return plant


def build_groups(
    tables: Mapping[str, Any], plant: Plant, overrides: Sequence[Override], context: Context
) -> tuple[Group, ...]:
    """`plant` is that of the `[plant]` table. Agents that differ only in its parameters stay in one group."""
    variants, values = _sort(tables, plant, overrides, context.agents)
    plants = []
    for variant in variants:
        with _blame(variant, overrides):
            same = variant.tables["plant"] is tables["plant"]
            own = plant if same else build_plant(variant.tables["plant"], context)
            if (len(own.states), own.tracked) != (len(plant.states), plant.tracked):
                cause = f"It has {count(len(own.states), 'state')}, of which {own.tracked} are tracked."
                raise ScenarioError(
                    "plant", cause, f"Match [plant]: {len(plant.states)} and {plant.tracked}."
                )
            # A plant that stays the same object from run to run is traced once. A user's own is copied.
            if overrides or own is tables["plant"]:
                own = _with_values(own.select(variant.agents), values, variant.agents)
            plants.append(own)
    groups, most_inputs = [], max(len(own.inputs) for own in plants)
    for variant, own in zip(variants, plants, strict=True):
        with _blame(variant, overrides):
            cost = read("cost", variant.tables["cost"], context).build(
                len(own.states), len(own.inputs), most_inputs
            )
            law = read("controller", variant.tables["controller"], context)
            law = law.with_files(context.read) if hasattr(law, "with_files") else law
            groups.append(Group(variant.agents, own, law, cost))
    return tuple(groups)


def _sort(
    tables: Mapping[str, Any], plant: Plant, overrides: Sequence[Override], agents: int
) -> tuple[list[_Variant], dict[str, Array]]:
    """The variants in use, and each overridden parameter for every agent (NaN where it is not overridden)."""
    variants = [_Variant({name: tables.get(name) for name in _TABLES})]
    labels, values = np.zeros(agents, dtype=np.intp), dict[str, Array]()
    for index, override in enumerate(overrides):
        key = f"agents.overrides[{index}]"
        check_agents(override.agents, agents, f"{key}.agents")
        members, changes = np.array(override.agents) - 1, {name: getattr(override, name) for name in _TABLES}
        if isinstance(override.plant, dict) and "parameters" in override.plant:
            changes["plant"] = _take_values(override.plant, plant, members, values, agents, f"{key}.plant")
        before = labels[members]
        for label in np.unique(before):
            old = variants[label]
            with _blame(_Variant({}, [index], members), overrides):
                merged = {name: merge(name, old.tables[name], changes[name]) for name in _TABLES}
            new = next(
                (k for k, variant in enumerate(variants) if _same(variant.tables, merged)), len(variants)
            )
            if new == len(variants):
                variants.append(_Variant(merged, [*old.overrides, index]))
            labels[members[before == label]] = new
        if len(variants) > limits.GROUPS + 1:
            cause = f"They make over {limits.GROUPS} kinds of agent."
            raise ScenarioError(
                "agents.overrides", cause, "Put what differs in plant.parameters, which has no limit."
            )
    for label, variant in enumerate(variants):
        variant.agents = np.flatnonzero(labels == label)
    return [variant for variant in variants if len(variant.agents)], values


def _same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Tables are the same if they are equal, and objects if they are one."""
    pairs = ((first[name], second[name]) for name in _TABLES)
    return all(a is b or (isinstance(a, dict) and a == b) for a, b in pairs)


def _take_values(
    changes: dict[str, Any], plant: Plant, members: Indices, values: dict[str, Array], agents: int, key: str
) -> dict[str, Any] | None:
    """Moves an override's parameters into `values`. Returns the changes that need a new plant."""
    rest = {name: value for name, value in changes.items() if name != "parameters"}
    given = validate(_Parameters, {"parameters": changes["parameters"]}, key, {}).parameters
    for name, value in given.items():
        if not rest and (name not in plant.parameters or rows(plant.parameters[name]).ndim > 1):
            known = [known for known, usual in plant.parameters.items() if rows(usual).ndim == 1]
            raise ScenarioError(
                f"{key}.parameters.{name}", "The plant has no such number.", suggest(name, known)
            )
        if name not in values:
            values[name] = np.full(agents, np.nan)
        values[name][members] = rows(per_agent(value, len(members), f"{key}.parameters.{name}"))
    # A new plant needs only the names: `_with_values` fills in the numbers.
    return {**rest, "parameters": dict.fromkeys(given, 0.0)} if rest else None


def _with_values(plant: Plant, values: Mapping[str, Array], agents: Indices) -> Plant:
    """Puts the overridden parameters into `plant`, a copy that serves these agents only."""
    parameters = dict(plant.parameters)
    for name in parameters.keys() & values.keys():
        own = values[name][agents]
        if not np.isnan(own).all():
            parameters[name] = PerAgent(np.where(np.isnan(own), rows(parameters[name]), own))
    plant.parameters = parameters
    return plant


@contextmanager
def _blame(variant: _Variant, overrides: Sequence[Override]) -> Iterator[None]:
    """Points an error at the last override that changed its table, or else names the agents concerned."""
    try:
        yield
    except ScenarioError as error:
        table = error.key.partition(".")[0]
        changed = [index for index in variant.overrides if getattr(overrides[index], table, None) is not None]
        if changed:
            error.key = f"agents.overrides[{changed[-1]}].{error.key}"
        elif variant.overrides:
            error.key = f"{error.key}, for {name_agents((variant.agents + 1).tolist())}"
        raise
