"""Everything that a run needs, as checked numbers and objects."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from followsuit.engine.numpy_tracing.capture import Capture
from followsuit.laws.law import Cost, Design, Law
from followsuit.network.conditions import Actuators, Links, Phase, Sensors
from followsuit.network.graph import Graph
from followsuit.network.implied import Implied
from followsuit.network.nearby import Nearby, Safety
from followsuit.options import Options
from followsuit.parameters import Array, Indices
from followsuit.plants.leader import Leader
from followsuit.plants.leaders import Leaders
from followsuit.plants.path import Path
from followsuit.plants.plant import NOISE, Plant
from followsuit.simulation.coupling import Coupling
from followsuit.simulation.own_metrics import Metric

if TYPE_CHECKING:
    from followsuit.carrying.carried import Carried

DEFAULT_SAMPLE_TIME = 0.001


class Settings(Options):
    """The `[simulation]` table. Times are in seconds."""

    duration: float = Field(default=10.0, ge=1e-9, le=1e9)
    sample_time: float | None = Field(default=None, gt=0, le=1e9)
    record_time: float | None = Field(default=None, gt=0)
    record_signals: list[str] | None = None
    """Which of the law's signals to store. Default: all whose names do not start with an underscore."""
    tolerance: float = Field(default=1e-6, ge=1e-13, le=1e-1)
    seed: int = Field(default=0, ge=0, lt=2**53)
    metrics_from: float | None = Field(default=None, ge=0)
    settling_band: float = Field(default=0.02, gt=0)

    @property
    def window(self) -> float:
        """When the window of the metrics opens."""
        return 2 * self.duration / 3 if self.metrics_from is None else self.metrics_from


@dataclass(frozen=True, eq=False)
class Group:
    """Agents (counted from zero, ascending) with one plant, model, law and cost.

    `PerAgent` rows follow them.
    """

    agents: Indices
    plant: Plant
    model: Plant
    """What the controller believes. Its states are the plant's measured signals."""
    law: Law
    cost: Cost

    def select(self, agents: Indices) -> "Group":
        """The group of some of its agents."""
        if len(agents) == len(self.agents):
            return self
        rows = np.searchsorted(self.agents, agents)
        plant = self.plant.select(rows)
        model = plant if self.model is self.plant else self.model.select(rows)
        return replace(self, agents=agents, plant=plant, model=model)


@dataclass(frozen=True, eq=False)
class System:
    """A network ready to run. Every agent is in one group, and all have the same outputs."""

    graph: Graph
    groups: tuple[Group, ...]
    leader: Leader
    believed_leader: Leader
    """The leader as the controller expects it. One that follows the plant follows the model here."""
    initial: Array
    """(agent, state). The rows of agents with fewer states end in zeros."""
    offsets: Array
    """(agent, shared signal)"""
    spread: Array
    """(state,): the half-widths of the box of starts around the leader."""
    settings: Settings
    phases: tuple[Phase, ...] = ()
    """Graphs that take turns, in a cycle. `graph` then has their time-averaged weights."""
    paths: Path | None = None
    """What moves the offsets of each agent's outputs, by the leader's time and state."""
    metrics: tuple[Metric, ...] = ()
    coupling: Coupling | None = None
    carried: "Carried | None" = None
    """The object that the arms hold."""
    implied: Implied | None = None
    """Where the agents should be, if the graph is `unusual`."""
    leaders: Leaders | None = None
    """All of them, if there are several. `leader` is then the first. With none, it stands at zero."""
    links: Links | None = None
    sensors: Sensors | None = None
    actuators: Actuators | None = None
    nearby: Nearby | None = None
    safety: Safety | None = None
    by_distance: bool = False
    """Whether each agent hears those that are nearby. `graph` then has the edges at the start."""
    capture: Capture | None = None
    """What the user's own code read from outside, when the scenario was built."""
    designed_for: tuple[Links | None, Actuators | None] | None = None
    """The links and actuators that the laws are told of, if the true ones are worse."""
    bound: float | None = None
    """The size of state at which a run is given up, if that is less than the usual."""

    @cached_property
    def sample_time(self) -> float | None:
        """The tick, or None for continuous feedback."""
        ticking = any(group.law.sampled or NOISE in group.plant.parameters for group in self.groups)
        sampled = self.links or self.sensors or self.actuators or self.carried or self.nearby or ticking
        return self.settings.sample_time or (DEFAULT_SAMPLE_TIME if sampled else None)

    @cached_property
    def believed(self) -> "System":
        """The system as the controller knows it, with no safety filter or way back to the true plants."""
        groups = tuple(replace(group, plant=group.model) for group in self.groups)
        initial = self.initial[:, : max(len(group.model.states) for group in groups)]
        settings = self.settings.model_copy(update={"sample_time": self.sample_time})
        leader, leaders = self.believed_leader, self.leaders if self.believed_leader is self.leader else None
        known = replace(self, groups=groups, leader=leader, leaders=leaders, initial=initial)
        return replace(
            known, settings=settings, safety=None, nearby=self.nearby if self.by_distance else None
        )

    @cached_property
    def shared(self) -> tuple[str, ...]:
        """The labels of what the agents compare in their local errors. The `outputs` come first."""
        return max((group.plant for group in self.groups), key=lambda plant: len(plant.inputs)).shared

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.shared[: len(self.groups[0].plant.outputs)]

    @property
    def wrapped(self) -> tuple[int, ...]:
        """The rows of the shared signals that are angles."""
        return self.groups[0].plant.wrapped

    @property
    def leader_labels(self) -> tuple[str, ...]:
        return *self.shared, *self.leader.others

    @property
    def graphs(self) -> list[Graph]:
        """Each phase's graph, or else the only one."""
        return [phase.graph for phase in self.phases] or [self.graph]

    @property
    def leaderless(self) -> bool:
        return bool(self.implied and self.implied.leaderless)

    def edges(self, physical: bool) -> Graph:
        """The graph of the coupling, or that of who hears whom."""
        return self.coupling.graph if physical and self.coupling else self.graph

    @property
    def sizes(self) -> Array:
        """What errors are measured against: the half-widths of the box of starts, with none at zero."""
        return np.where(self.spread > 0, self.spread, self.spread.max())

    def as_built(self) -> AbstractContextManager[None]:
        """Call the user's own code within this, so that it still reads the values of `capture`."""
        return self.capture.as_captured() if self.capture else nullcontext()

    def group_of(self, agent: int) -> Group:
        """`agent` counts from 1."""
        return next(group for group in self.groups if agent - 1 in group.agents)

    def plant_of(self, agent: int) -> Plant:
        """The plant with the parameters of this one agent, counted from 1."""
        group = self.group_of(agent)
        return group.plant.select(np.flatnonzero(group.agents == agent - 1))

    def model_of(self, agent: int) -> Plant:
        """Likewise, what its controller believes."""
        group = self.group_of(agent)
        return group.model.select(np.flatnonzero(group.agents == agent - 1))

    def design(self, group: Group) -> Design:
        links, actuators = self.designed_for or (self.links, self.actuators)
        return Design(
            agents=group.agents,
            plant=group.model,
            cost=group.cost,
            graph=self.graph,
            leader=self.believed_leader,
            sample_time=self.sample_time,
            seed=self.settings.seed,
            duration=self.settings.duration,
            initial=self.initial[group.agents, : len(group.model.states)],
            offsets=self.offsets[group.agents],
            phases=self.phases,
            paths=self.paths,
            links=links,
            sensors=self.sensors,
            actuators=actuators,
        )
