"""Builds the `System` that a scenario's tables describe."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.network.conditions import Phase
from followsuit.network.graph import Graph
from followsuit.network.reach import require_reachable
from followsuit.parameters import Array
from followsuit.phrases import count
from followsuit.plants.function import FunctionPlant
from followsuit.plants.leader import Leader
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant
from followsuit.scenario.belief import believed
from followsuit.scenario.conditions import CONDITIONS, check_conditions, with_gain, with_sensors
from followsuit.scenario.context import Context
from followsuit.scenario.format import check_tables, read
from followsuit.scenario.groups import build_groups, build_model, build_plant, check_model
from followsuit.scenario.offsets import build_offsets, whole_turns
from followsuit.scenario.starts import starts
from followsuit.scenario.tables.coupling_table import CouplingTable
from followsuit.simulation.coupling import Coupling
from followsuit.simulation.system import Settings, System

Part = TypeVar("Part")


class Parts(dict[Callable[..., Any], tuple[tuple[Any, ...], Any, Context]]):
    """The costly parts of a scenario. A changed copy reuses those whose inputs are still the same objects."""

    def built(
        self, build: Callable[..., Part], context: Context, *inputs: Any, same: Callable = operator.is_
    ) -> Part:
        if build not in self or not all(map(same, inputs, self[build][0])):
            own = replace(context, files={}, notes=[])
            self[build] = inputs, build(own, *inputs), own
        _, part, own = self[build]
        context.files.update(own.files)
        context.notes.extend(own.notes)
        return part


def assemble(tables: Mapping[str, Any], context: Context, parts: Parts) -> System:
    """Raises `ScenarioError` at the first fault."""
    check_tables(tables)
    graph, phases = parts.built(_graph, context, tables.get("graph"))
    context = replace(context, agents=graph.agents)
    coupled, coupling = parts.built(_coupling, context, graph, tables.get("coupling"))
    context = replace(context, terms=coupling.terms.names if coupling else (), holding="object" in tables)
    given = graph, context.holding or (coupling and coupling.terms), tables.get("plant"), tables.get("leader")
    plant, leader, start = parts.built(_dynamics, context, *given)
    context = replace(context, states=len(plant.states))
    model, expected = plant.reduced(), leader
    if (belief := believed(tables["plant"])) is not tables["plant"]:
        labels = plant.measured, plant.inputs
        model = parts.built(
            _model, context, graph, context.holding or context.terms, belief, labels, same=operator.eq
        )
        check_model(model, plant)
        expected = parts.built(_believed_leader, context, model, tables["leader"], leader)
    agents, settings = (read(name, tables.get(name), context) for name in ("agents", "simulation"))
    settings = _covering(settings, leader)
    groups = build_groups(tables, belief, plant, model, agents.overrides, context)
    if coupled:
        coupled.check([each for group in groups for each in (group.plant, group.model)])
    offsets, paths, places = parts.built(
        _offsets, context, plant, leader, tables.get("agents", {}).get("offsets")
    )
    carried = None
    if context.holding:
        from followsuit.scenario.carrying import carry, with_numbers

        facts = {name: tables.get(name) for name in ("object", "plant", "agents", "coupling")}
        facts |= {"leader": leader, "duration": settings.duration, "graph": graph}
        carried, *numbers, angles = parts.built(carry, context, facts, groups, same=_same_facts)
        groups, agents = with_numbers(groups, *numbers), agents.model_copy(update={"initial": angles})
    named = dict(zip((*plant.shared, *leader.others), start, strict=True))
    targets = start[: len(plant.shared)] + places
    initial, spread = starts(agents, groups, targets, named, settings.seed)
    offsets = offsets + whole_turns(groups, initial, targets)
    conditions = {name: read(name, tables[name], context) for name in CONDITIONS if name in tables}
    check_conditions(conditions, graph, [group.plant for group in groups])
    groups = with_sensors(groups, conditions.get("sensors"))
    groups, conditions["actuators"] = with_gain(groups, conditions.get("actuators"))
    for group in groups:
        for each in {group.plant, group.model}:
            if isinstance(each, FunctionPlant):
                each.compare_near(initial[group.agents, : len(each.states)])
    if isinstance(tables["leader"], dict) and any(map(callable, tables["leader"].values())):
        parts.built(_compare_leader, context, tables["leader"], settings.duration, same=operator.eq)
    for shared in (initial, offsets, spread):
        shared.flags.writeable = False
    metrics = read("metrics", tables.get("metrics"), context)
    return System(
        graph,
        groups,
        leader,
        expected,
        initial,
        offsets,
        spread,
        settings,
        phases,
        paths,
        tuple(table.build(name) for name, table in metrics.items()),
        coupling,
        carried,
        **conditions,
    )


def _same_facts(first: Any, second: Any) -> bool:
    """The groups follow from the other facts."""
    return isinstance(first, tuple) or first == second


def _covering(settings: Settings, leader: Leader) -> Settings:
    """A duration that is not given grows to cover the whole of a recorded path."""
    if leader.pieces is None or "duration" in settings.model_fields_set:
        return settings
    end = math.ceil(leader.pieces.spacing * (len(leader.pieces.table) - 1))
    return settings.model_copy(update={"duration": max(settings.duration, float(end))})


def _compare_leader(context: Context, table: Any, duration: float) -> None:
    read("leader", table, context).compare(duration)


def _graph(context: Context, table: Any) -> tuple[Graph, tuple[Phase, ...]]:
    given = read("graph", table, context)
    graph, phases = (given, ()) if isinstance(given, Graph) else given.build(context)
    require_reachable(graph)
    return graph, phases


def _coupling(context: Context, graph: Graph, table: Any) -> tuple[CouplingTable | None, Coupling | None]:
    if table is None:
        return None, None
    checked = read("coupling", table, context)
    return checked, checked.build(context)


def _offsets(context: Context, plant: Plant, leader: Leader, given: Any) -> tuple[Array, Path | None, Array]:
    table = {} if given is None else {"offsets": given}
    return build_offsets(context, plant, leader, read("agents", table, context).offsets)


def _model(context: Context, graph: Graph, terms: Any, table: Any, labels: Any) -> Plant:
    return build_model(table, replace(context, labels=labels))


def _believed_leader(context: Context, model: Plant, table: Any, leader: Leader) -> Leader:
    return leader if table is leader else read("leader", table, context).believed(model, leader)


def _dynamics(
    context: Context, graph: Graph, terms: Any, plant_table: Any, table: Any
) -> tuple[Plant, Leader, Array]:
    """The plant, the leader, and the leader's state at time zero."""
    leader = read("leader", table, context)
    states = len(leader.start()) if isinstance(leader, Leader) else leader.size()
    plant = build_plant(plant_table, replace(context, agents=graph.agents, states=states))
    if (total := graph.agents * len(plant.states)) > limits.STATES:
        cause = f"The agents have {total:,} states in all, and the limit is {limits.STATES:,}."
        raise ScenarioError("graph", cause, "Use fewer agents or fewer states.")
    if not isinstance(leader, Leader):
        leader = leader.build(plant, context)
    start = leader.start()
    if len(start) != len(plant.shared) + len(leader.others):
        raise ScenarioError(
            "leader", f"It has {count(len(start), 'state')}.", f"Give it {len(plant.shared)}."
        )
    if not np.isfinite(start).all():
        cause = f"At t = 0 its state is {start}."
        key = "leader.pose" if context.holding else "leader.trajectory"
        raise ScenarioError(key, cause, "Use a path that is finite from the start.")
    return plant, leader, start
