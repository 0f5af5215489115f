"""Splits a system into equations, which decide the machine code, and numbers, which do not."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from followsuit.engine.tape import without_collecting
from followsuit.errors import ScenarioError
from followsuit.network.conditions import Links
from followsuit.parameters import Array, Indices, Parameters, PerAgent, rows, select
from followsuit.phrases import name_agents
from followsuit.plants.keys import traced
from followsuit.simulation.equations import AgentEquations, LeaderEquations, Name, Tracing, Values, pattern
from followsuit.simulation.ordering import MANY, order_of
from followsuit.simulation.own_metrics import require_known
from followsuit.simulation.structure import LinkStructure, Structure
from followsuit.simulation.system import DEFAULT_SAMPLE_TIME, Group, System
from followsuit.simulation.timing import Timing

T = TypeVar("T")
_IDEAL = Links.model_construct()


@dataclass(frozen=True, eq=False)
class TracedGroup:
    """The agents (counted from zero) that share equations, and so a kernel."""

    equations: AgentEquations
    agents: Indices
    values: Values

    def join(self, other: "TracedGroup") -> "TracedGroup":
        def joined(mine: Array, theirs: Array) -> Array:
            if len(mine) == 1 and np.array_equal(mine, theirs):
                return mine
            parts = (mine, self.agents), (theirs, other.agents)
            return np.concatenate([np.broadcast_to(v, (len(a), *v.shape[1:])) for v, a in parts])[order]

        agents = np.concatenate([self.agents, other.agents])
        order = agents.argsort()
        return TracedGroup(
            self.equations, agents[order], {k: joined(v, other.values[k]) for k, v in self.values.items()}
        )


def _values(**owners: Parameters) -> dict[Name, Array]:
    return {(owner, name): rows(value) for owner, own in owners.items() for name, value in own.items()}


def _require_edges(equations: AgentEquations, system: System) -> None:
    """Refuses a law that needs other edges than the network has."""
    if equations.relay_depth and (unusual := system.graph.unusual):
        cause = f"This law passes one leader's motion from agent to agent, and {unusual}."
        raise ScenarioError("controller", cause, 'Choose a law that needs only the local error, as "linear".')
    for channel in equations.trace.channels:
        if channel.nearby and not system.nearby:
            fix = 'Add [nearby], as in position = ["x", "y"] and range = 2.0.'
            raise ScenarioError("nearby", "This table is missing, and the law asks who is nearby.", fix)
        if channel.memory and (channel.nearby or system.by_distance):
            cause = "The law keeps memory on edges that come and go by distance."
            raise ScenarioError("controller", cause, "Keep it on the agent, or use a graph with fixed edges.")


class Setup:
    """One run. Those with the same `structure` run on the same machine code.

    Users' own laws and plants are traced anew every time, unless a `memory` is given to keep them in.
    """

    def __init__(self, system: System, memory: dict[Hashable, Any] | None = None) -> None:
        self._memory, self.lasting = memory, True
        with system.as_built(), without_collecting():
            self._trace_all(system)

    def _trace_all(self, system: System) -> None:
        self.system = system
        if system.carried:
            self.carried = system.carried
            self.carried.plan.require_sound()
        self.groups = self._trace_groups()
        if system.sample_time is None and any(map(self._needs_ticks, self.groups)):
            settings = system.settings.model_copy(update={"sample_time": DEFAULT_SAMPLE_TIME})
            self.system = system = replace(system, settings=settings)
            self.groups = self._trace_groups()
        require_known(system.metrics, [group.equations.names for group in self.groups])
        if system.coupling and (idle := set.intersection(*(c.equations.idle_terms for c in self.groups))):
            fix = 'Use its name in plant.dynamics or plant.disturbance. In Python, it is in p, as p["name"].'
            raise ScenarioError(f"coupling.terms.{min(idle)}", "No plant uses this term.", fix)
        leader = system.leaders or system.leader
        self.leader_start, self.leader_values = leader.initial, _values(leader=leader.parameters)
        shapes = pattern(self.leader_values)
        self.leader = self._trace(partial(LeaderEquations, shapes), (leader,), shapes)
        self.lag = max(group.law.lag() for group in system.groups) if system.sample_time else 0.0
        self.signals, self.edge_signals = self._signals()
        per_agent = max(len(group.plant.states) + len(group.plant.inputs) for group in system.groups)
        on_edges = math.ceil(
            sum(self.edge_signals.values()) * len(system.graph.weights) / system.graph.agents
        )
        self.timing = Timing(system, per_agent + sum(self.signals.values()) + on_edges)

    @classmethod
    def of(cls, system: System) -> "Setup":
        """The setup, kept on the system if nothing in it can change."""
        setup = vars(system).get("setup") or cls(system)
        if setup.lasting:
            vars(system)["setup"] = setup
        return setup

    @cached_property
    def warnings(self) -> list[str]:
        found = (group.law.warnings(design) for group, design in self.designs.items())
        return list(dict.fromkeys(text for each in found for text in each))

    def _needs_ticks(self, group: TracedGroup) -> bool:
        """A sample of the leader must wait for its edges if the graph switches."""
        return group.equations.needs_ticks or bool(group.equations.relay_depth and self.system.phases)

    def _trace(self, make: Callable[..., T], objects: tuple[object, ...], facts: Hashable) -> T:
        equations, lasting = traced(make, objects, facts, self._memory)
        self.lasting &= lasting
        return equations

    def _trace_groups(self) -> list[TracedGroup]:
        groups = self.system.groups
        self.designs = {group: self.system.design(group) for group in groups}
        values = [*map(self._values, groups)]
        found = [self._trace_group(*each) for each in zip(groups, values, strict=True)]
        # Agents with other laws send what their neighbours' laws need: the leader's samples, and a state.
        depths = {group.equations.relay_depth for group in found}
        talks = {any(c.name == "state" for c in group.equations.trace.channels) for group in found}
        if len(depths) > 1 or len(talks) > 1:
            found = [
                self._trace_group(*each, max(depths), any(talks)) for each in zip(groups, values, strict=True)
            ]
        joined: dict[AgentEquations, TracedGroup] = {}
        for group in found:
            same = joined.get(group.equations)
            joined[group.equations] = same.join(group) if same else group
        return list(joined.values())

    def _values(self, group: Group) -> Values:
        system, cost = self.system, group.cost
        law, path = group.law.parameters(self.designs[group]), {}
        if system.paths:
            path = dict(select(system.paths.parameters, group.agents))
            if follows := list(system.paths.follows):
                path["leader's start"] = system.believed_leader.start()[follows]
        offsets, heartbeat = PerAgent(system.offsets[group.agents]), (system.links or _IDEAL).heartbeat
        own: Parameters = {"Q": cost.Q, "R": cost.R, "offset": offsets, "heartbeat": heartbeat}
        if (safety := system.safety) and system.nearby:
            numbers = system.nearby.range, safety.distance, safety.rate, safety.horizon or 0, safety.detour
            own = {**own, "safety": np.array([*numbers, safety.uncertainty])}
        values = _values(
            plant=group.plant.parameters, model=group.model.parameters, law=law, path=path, agent=own
        )
        for (owner, name), value in values.items():
            if len(value) not in (1, len(group.agents)):
                cause = f"The {owner}'s parameter '{name}' has no row for each agent."
                raise ScenarioError("controller" if owner == "law" else "plant", cause, "Correct its values.")
        return values

    def _trace_group(
        self, group: Group, values: Values, relay_depth: int = 0, talkative: bool = False
    ) -> TracedGroup:
        system = self.system
        how = Tracing(
            shapes=pattern(values),
            sampled=system.sample_time is not None,
            encoders=bool(system.sensors and system.sensors.encoder_bits),
            leader=system.leader_labels,
            carried=system.carried is not None,
            wrist_sensor=bool(system.sensors and system.sensors.wrench is not None),
            signed=system.graph.signed,
            position=tuple(system.nearby.position) if system.nearby else (),
            talkative=talkative,
            relay_depth=relay_depth,
        )
        terms = system.coupling and system.coupling.terms
        objects = group.plant, group.model, group.law, system.paths, system.metrics, terms
        equations = self._trace(partial(AgentEquations, how), objects, how)
        _require_edges(equations, system)
        deaf = group.agents[system.graph.pinning[group.agents] == 0]
        if len(deaf) and equations.trace.needs_pinning:
            left_out = name_agents((deaf + 1).tolist())
            cause = f"This law needs the leader's own signal, which does not reach {left_out}."
            raise ScenarioError(
                "graph", cause, 'Pin every agent (kind = "star"), or choose a distributed law.'
            )
        return TracedGroup(equations, group.agents, values)

    def _signals(self) -> tuple[dict[str, int], dict[str, int]]:
        """The law's signals that are stored, on agents and on edges, with the most rows of each."""
        sizes: dict[str, int] = {}
        for group in self.groups:
            for name, size in (group.equations.signals | group.equations.edge_signals).items():
                sizes[name] = max(sizes.get(name, 0), size)
        public, wanted = [name for name in sizes if name[:1] != "_"], self.system.settings.record_signals
        if unknown := [name for name in wanted or () if name not in sizes]:
            fix = f"Choose from {public}." if public else "Remove it: this law has none."
            raise ScenarioError("simulation.record_signals", f"The law has no signal {unknown[0]!r}.", fix)
        stored = {name: sizes[name] for name in (public if wanted is None else wanted)}
        on_edges = {
            name: n
            for name, n in stored.items()
            if any(name in c.equations.edge_signals for c in self.groups)
        }
        return {name: size for name, size in stored.items() if name not in on_edges}, on_edges

    @cached_property
    def orders(self) -> list[Indices | None]:
        """Of each group's agents in their lanes."""
        return [order_of(self.system, group.equations, group.agents) for group in self.groups]

    @cached_property
    def lifetime(self) -> float:
        """How long a silent neighbour still counts."""
        triggered = self.groups[0].equations.trace.triggered
        return (self.system.links or _IDEAL).lifetime(self.system.sample_time or 0, triggered)

    @cached_property
    def bound(self) -> float:
        """A state this large has diverged."""
        return self.system.bound or 1e12 * float(np.clip(np.abs(self.system.initial).max(), 1, 1e100))

    @cached_property
    def structure(self) -> Structure:
        system, links, sensors = self.system, self.system.links, self.system.sensors
        weighed = np.any([group.cost.R_neighbour != 0 for group in system.groups], axis=0)
        return Structure(
            groups=tuple(group.equations for group in self.groups),
            per_agent=tuple(frozenset(k for k, v in c.values.items() if len(v) > 1) for c in self.groups),
            leader=self.leader,
            leaders=0 if system.leaderless else system.graph.leader_gains.shape[1],
            implied=system.implied is not None,
            by_distance=system.by_distance,
            sampled=system.sample_time is not None,
            phases=len(system.phases),
            pairs=tuple((a, b) for a, b in np.argwhere(weighed | weighed.T).tolist() if a <= b),
            lagged=self.lag > 0,
            signals=(*self.signals, *self.edge_signals),
            metrics=tuple((metric.name, metric.reduction, metric.windowed) for metric in system.metrics),
            between_ticks=self.timing.between_ticks,
            links=LinkStructure(len(links.outages), links.extrapolate, links.varied) if links else None,
            sensor_noise=bool(sensors and np.any(sensors.noise)),
            encoders=bool(sensors and sensors.encoder_bits),
            latency=self.timing.latency > 0,
            actuator_lag=self.timing.lag > 0,
            large=system.graph.agents >= MANY * len(self.groups),
        )
