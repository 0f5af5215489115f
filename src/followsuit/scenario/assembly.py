"""Builds the `System` that a scenario's tables describe."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from casadi import SX

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.network.conditions import Phase
from followsuit.network.graph import Graph
from followsuit.network.implied import Implied, implied
from followsuit.network.reach import require_reachable
from followsuit.parameters import Array
from followsuit.phrases import count
from followsuit.plants.function import FunctionPlant
from followsuit.plants.leader import Leader, Trajectory
from followsuit.plants.leaders import Leaders
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant
from followsuit.scenario.belief import believed
from followsuit.scenario.conditions import CONDITIONS, check_conditions, with_gain, with_sensors
from followsuit.scenario.context import Context
from followsuit.scenario.format import check_tables, read
from followsuit.scenario.groups import build_groups, build_model, build_plant, check_model
from followsuit.scenario.nearby import at_the_start, check_nearby
from followsuit.scenario.offsets import build_offsets, whole_turns
from followsuit.scenario.starts import starts
from followsuit.scenario.tables.agents_table import AgentsTable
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
    led = tables.get("leader")
    context = replace(context, led=led is not None)
    graph, phases, by_distance = parts.built(_graph, context, tables.get("graph"), context.led)
    context = replace(context, agents=graph.agents)
    coupled, coupling = parts.built(_coupling, context, graph, tables.get("coupling"))
    context = replace(context, terms=coupling.terms.names if coupling else (), holding="object" in tables)
    agents, settings = (read(name, tables.get(name), context) for name in ("agents", "simulation"))
    terms = context.holding or (coupling and coupling.terms)
    given = graph, terms, tables.get("plant"), led, None if led else _states(agents)
    plant, leaders, start = parts.built(_dynamics, context, *given)
    leader, agreed = leaders[0], parts.built(_implied, context, graph, coupling)
    context = replace(context, states=len(plant.states))
    model, expected = plant.reduced(), leader
    if (belief := believed(tables["plant"])) is not tables["plant"]:
        labels = plant.measured, plant.inputs
        model = parts.built(
            _model, context, graph, context.holding or context.terms, belief, labels, same=operator.eq
        )
        check_model(model, plant)
        expected = parts.built(_believed_leader, context, model, led, leader)
    settings = _covering(settings, leader)
    groups = build_groups(tables, belief, plant, model, agents.overrides, context)
    if coupled:
        coupled.check([each for group in groups for each in (group.plant, group.model)])
    offsets, paths, places = parts.built(
        _offsets, context, plant, leader, tables.get("agents", {}).get("offsets")
    )
    if graph.unusual:
        _check_unusual(graph, plant, paths, context)
    carried = None
    if context.holding:
        from followsuit.scenario.carrying import carry, with_numbers

        facts = {name: tables.get(name) for name in ("object", "plant", "agents", "coupling", "links")}
        facts |= {
            "leader": leader,
            "duration": settings.duration,
            "graph": graph,
            "tick": settings.sample_time,
        }
        carried, *numbers, angles = parts.built(carry, context, facts, groups, same=_same_facts)
        groups, agents = with_numbers(groups, *numbers), agents.model_copy(update={"initial": angles})
    named = dict(zip((*plant.shared, *leader.others), start[0], strict=True))
    targets = (agreed.points(start) if agreed else start)[:, : len(plant.shared)] + places
    initial, spread = starts(agents, groups, targets, named, settings.seed)
    offsets = offsets + whole_turns(groups, initial, targets)
    conditions = {name: read(name, tables[name], context) for name in CONDITIONS if name in tables}
    check_conditions(conditions, graph, [group.plant for group in groups])
    check_nearby(conditions, groups, by_distance)
    if by_distance:
        graph = at_the_start(graph, conditions["nearby"], groups, initial)
    groups = with_sensors(groups, conditions.get("sensors"))
    groups, conditions["actuators"] = with_gain(groups, conditions.get("actuators"))
    for group in groups:
        for each in {group.plant, group.model}:
            if isinstance(each, FunctionPlant):
                each.compare_near(initial[group.agents, : len(each.states)])
    if isinstance(led, dict) and any(map(callable, led.values())):
        parts.built(_compare_leader, context, led, settings.duration, same=operator.eq)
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
        implied=agreed,
        leaders=Leaders(leaders) if leaders[1:] else None,
        by_distance=by_distance,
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


def _graph(context: Context, table: Any, led: bool) -> tuple[Graph, tuple[Phase, ...], bool]:
    """The graph, its phases, and whether it goes by distance."""
    given = read("graph", table, context)
    graph, phases = (given, ()) if isinstance(given, Graph) else given.build(context)
    by_distance = getattr(given, "kind", None) == "distance"
    if led and not (by_distance and graph.pinning.any()):
        require_reachable(graph)
    elif not led and graph.pinning.any():
        cause = "This table is missing, and some agents hear the leader."
        raise ScenarioError("leader", cause, "Add [leader], or pin no agent so that they seek agreement.")
    return graph, phases, by_distance


def _implied(context: Context, graph: Graph, coupling: Coupling | None) -> Implied | None:
    return implied(graph, coupling.graph if coupling else None)


def _check_unusual(graph: Graph, plant: Plant, paths: Path | None, context: Context) -> None:
    if context.holding:
        cause = f"The arms must follow one pose, and {graph.unusual}."
        raise ScenarioError("object", cause, "Give leader.pose, and positive weights.")
    if paths and paths.follows:
        cause = f"They follow the leader's state, and {graph.unusual}."
        raise ScenarioError("agents.offsets", cause, "Write them in numbers and t.")
    if plant.wrapped and graph.mix is not None:
        cause = "No one point lies between the angles of several leaders."
        raise ScenarioError("plant.angles", cause, "Remove it, or agree on other outputs.")


def _states(agents: AgentsTable) -> int | None:
    """How many states the starts imply, for a plant that does not say."""
    return np.size(agents.initial[0]) if agents.initial else None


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
    if table is None or table is leader:
        return leader
    return read("leader", table, context).each()[0].believed(model, leader)


def _dynamics(
    context: Context, graph: Graph, terms: Any, plant_table: Any, table: Any, states: int | None
) -> tuple[Plant, list[Leader], Array]:
    """The plant, the leaders, and their states at time zero. Where there is none, one stands at zero."""
    given = None if table is None else read("leader", table, context)
    tables = [] if given is None or isinstance(given, Leader) else given.each()
    states = len(given.start()) if isinstance(given, Leader) else tables[0].size() if tables else states
    plant = build_plant(plant_table, replace(context, agents=graph.agents, states=states))
    if (total := graph.agents * len(plant.states)) > limits.STATES:
        cause = f"The agents have {total:,} states in all, and the limit is {limits.STATES:,}."
        raise ScenarioError("graph", cause, "Use fewer agents or fewer states.")
    still = Trajectory(lambda t, p: SX.zeros(size), rates=plant.shared_rates)
    leaders, size = [each.build(plant, context) for each in tables] or [given or still], len(plant.outputs)
    if len(leaders) != (heard := graph.leader_gains.shape[1]):
        cause = f"There are gains for {count(heard, 'leader')}, and [leader] has {len(leaders)}."
        fix = "Give each agent a row with its gain for each leader, as in pinning = [[1, 0], [0, 0], [0, 1]]."
        raise ScenarioError("graph.pinning", cause, fix)
    return plant, leaders, np.array([_start(leader, plant, context) for leader in leaders])


def _start(leader: Leader, plant: Plant, context: Context) -> Array:
    start = leader.start()
    if len(start) != len(plant.shared) + len(leader.others):
        raise ScenarioError(
            "leader", f"It has {count(len(start), 'state')}.", f"Give it {len(plant.shared)}."
        )
    if not np.isfinite(start).all():
        cause = f"At t = 0 its state is {start}."
        key = "leader.pose" if context.holding else "leader.trajectory"
        raise ScenarioError(key, cause, "Use a path that is finite from the start.")
    return start
