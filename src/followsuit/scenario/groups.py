"""Sorts the agents into groups that share a plant, a model, a law and a cost, as their overrides require."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array, Indices, PerAgent, rows
from followsuit.phrases import listing, name_agents, quote, suggest
from followsuit.plants.equations import signal_names
from followsuit.plants.plant import Plant
from followsuit.scenario.arrays import per_agent
from followsuit.scenario.belief import of_override, with_model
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
class _GroupTables:
    """The tables of some agents, and the overrides that led to them."""

    tables: dict[str, Any]
    overrides: list[int] = field(default_factory=list)
    agents: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))


def build_plant(table: Any, context: Context) -> Plant:
    """The plant of a `[plant]` table, with a row for every agent in its per-agent parameters."""
    plant = read("plant", table, context).build(context)
    if context.holding:
        from followsuit.scenario.carrying import holding

        return holding(plant)
    return plant


def build_model(table: Any, context: Context) -> Plant:
    """Likewise, from the table of what the controller believes. `context` has its plant's labels."""
    try:
        return build_plant(table, context).reduced()
    except ScenarioError as error:
        error.key = "plant.model" + error.key.removeprefix("plant").removeprefix(".identified")
        raise


def check_model(model: Plant, plant: Plant) -> None:
    """A controller reads the plant's sensors, drives its inputs and is judged by its outputs."""
    pairs = {
        "states": (model.states, plant.measured),
        "inputs": (model.inputs, plant.inputs),
        "outputs": (model.shared, plant.shared),
    }
    for kind, (own, wanted) in pairs.items():
        unnamed = tuple(wanted) == signal_names("u" if kind == "inputs" else "x", len(own))
        if tuple(own) != tuple(wanted) and not unnamed:
            cause = f"Its {kind} are {listing(own)}, and the plant's are {listing(wanted)}."
            fix = f"Give the model the same {kind}, in the same order. Only the equations may differ."
            raise ScenarioError("plant.model", cause, fix)


def build_groups(
    tables: Mapping[str, Any],
    belief: dict[str, Any],
    plant: Plant,
    model: Plant,
    overrides: Sequence[Override],
    context: Context,
) -> tuple[Group, ...]:
    """`plant` and `model` are those of `[plant]` and of its `belief`.

    Agents that differ only in parameters stay in one group.
    """
    first = {**{name: tables.get(name) for name in _TABLES}, "model": belief}
    variants, values = _sort(first, {"plant": plant, "model": model}, overrides, context.agents)
    pairs = []
    for variant in variants:
        with _blame(variant, overrides):
            own = (
                plant
                if variant.tables["plant"] is first["plant"]
                else build_plant(variant.tables["plant"], context)
            )
            _check_outputs(own, plant)
            known = model
            if variant.tables["model"] == variant.tables["plant"]:
                known = own.reduced()
            elif variant.tables["model"] != belief:
                known = build_model(
                    variant.tables["model"], replace(context, labels=(own.measured, own.inputs))
                )
            check_model(known, own)
            if overrides:  # Otherwise a plant stays the same object from run to run, and is traced once.
                told = known is own and _same_values(values["plant"], values["model"])
                own = _with_values(own, values["plant"], variant.agents)
                known = own if told else _with_values(known, values["model"], variant.agents)
            pairs.append((own, known))
    groups, most_inputs = [], max(len(own.inputs) for own, _ in pairs)
    for variant, (own, known) in zip(variants, pairs, strict=True):
        with _blame(variant, overrides):
            cost = read("cost", variant.tables["cost"], context).build(
                len(own.shared), "output" if own.output_map else "state", len(own.inputs), most_inputs
            )
            law = read("controller", variant.tables["controller"], context)
            law = law.with_files(context.read) if hasattr(law, "with_files") else law
            groups.append(Group(variant.agents, own, known, law, cost))
    return tuple(groups)


def _same_values(first: Mapping[str, Array], second: Mapping[str, Array]) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k], True) for k in first)


def _check_outputs(own: Plant, plant: Plant) -> None:
    """Of an override's plant. Outputs that are named must have the same names."""
    if own.output_map or plant.output_map:
        if own.shared != plant.shared:
            cause = (
                f"Its outputs are {listing(own.shared)}, and those of [plant] are {listing(plant.shared)}."
            )
            raise ScenarioError("plant", cause, "Give every plant the same `outputs`, in the same order.")
    elif (len(own.shared), len(own.outputs)) != (len(plant.shared), len(plant.outputs)):
        cause = f"It has the states {listing(own.states)}, and [plant] has {listing(plant.states)}."
        fix = f'Say what they agree on, as in plant.outputs = {{ y = "{plant.states[0]}" }}.'
        raise ScenarioError("plant", cause, fix)
    if own.wrapped != plant.wrapped:
        raise ScenarioError(
            "plant", "Other outputs are angles than in [plant].", "Give both the same `angles`."
        )


def _sort(
    first: dict[str, Any], plants: Mapping[str, Plant], overrides: Sequence[Override], agents: int
) -> tuple[list[_GroupTables], dict[str, dict[str, Array]]]:
    """The variants in use, and the overridden parameters of the plant and of the model.

    Each of those has a value for every agent, which is NaN where it is not overridden.
    """
    variants, labels = [_GroupTables(first)], np.zeros(agents, dtype=np.intp)
    values: dict[str, dict[str, Array]] = {"plant": {}, "model": {}}
    for index, override in enumerate(overrides):
        key = f"agents.overrides[{index}]"
        check_agents(override.agents, agents, f"{key}.agents")
        members, changes = np.array(override.agents) - 1, {name: getattr(override, name) for name in _TABLES}
        told, own = dict[str, Any](), dict[str, Any]()
        if override.plant is not None:
            with _blame(_GroupTables({}, [index], members), overrides):
                if not isinstance(override.plant, dict):
                    raise ScenarioError("plant", f"{quote(override.plant)} is not a table.", "List its keys.")
                told, own = of_override(override.plant, first["plant"])
            take = partial(_take_values, members=members, agents=agents)
            changes["plant"] = take(override.plant, plants["plant"], values["plant"], f"{key}.plant")
            changes["plant"].pop("model", None)
            told = take(told, plants["model"], values["model"], None)
            own = take(own, plants["model"], values["model"], f"{key}.plant.model")
        before = labels[members]
        for label in np.unique(before):
            old = variants[label]
            with _blame(_GroupTables({}, [index], members), overrides):
                merged = {name: merge(name, old.tables[name], changes[name]) for name in _TABLES}
                merged["model"] = with_model(merge("plant", old.tables["model"], told), own)
            new = next(
                (k for k, variant in enumerate(variants) if _same(variant.tables, merged)), len(variants)
            )
            if new == len(variants):
                variants.append(_GroupTables(merged, [*old.overrides, index]))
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
    pairs = ((first[name], second[name]) for name in first)
    return all(a is b or (isinstance(a, dict) and a == b) for a, b in pairs)


def _take_values(
    changes: dict[str, Any],
    plant: Plant,
    values: dict[str, Array],
    key: str | None,
    members: Indices,
    agents: int,
) -> dict[str, Any]:
    """Moves an override's parameters into `values`. Returns the changes that need a new plant.

    Without a `key` to blame, parameters that the plant does not have are passed over.
    """
    rest = {name: value for name, value in changes.items() if name != "parameters"}
    given = validate(
        _Parameters, {"parameters": changes.get("parameters", {})}, key or "plant", {}
    ).parameters
    new = bool(rest.keys() - {"model", "without"})
    for name, value in given.items():
        if key and not new and (name not in plant.parameters or rows(plant.parameters[name]).ndim > 1):
            known = [known for known, usual in plant.parameters.items() if rows(usual).ndim == 1]
            raise ScenarioError(
                f"{key}.parameters.{name}", "The plant has no such number.", suggest(name, known)
            )
        if name not in values:
            values[name] = np.full(agents, np.nan)
        values[name][members] = rows(per_agent(value, len(members), f"{key}.parameters.{name}"))
    # A new plant needs only the names: `_with_values` fills in the numbers.
    return {**rest, "parameters": dict.fromkeys(given, 0.0)} if new and given else rest


def _with_values(plant: Plant, values: Mapping[str, Array], agents: Indices) -> Plant:
    """A copy of `plant` that serves these agents only, with their overridden parameters."""
    plant, changes = plant.select(agents), {}
    for name in plant.parameters.keys() & values.keys():
        own = values[name][agents]
        if not np.isnan(own).all():
            changes[name] = PerAgent(np.where(np.isnan(own), rows(plant.parameters[name]), own))
    return plant.with_parameters(changes)


@contextmanager
def _blame(variant: _GroupTables, overrides: Sequence[Override]) -> Iterator[None]:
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
