"""What every control law provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from casadi import SX

from followsuit.caching import remember
from followsuit.errors import ScenarioError
from followsuit.network.conditions import Actuators, Links, Phase, Sensors
from followsuit.network.graph import Graph
from followsuit.parameters import Array, Indices, Parameters
from followsuit.plants.leader import Leader
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant

if TYPE_CHECKING:
    from followsuit.laws.agent import Agent

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Cost:
    """J_i = ∫ eᵀQe + uᵀRu + Σ_j u_jᵀ R_neighbour u_j, over the in-neighbours j.

    `R_neighbour` has a row for each input of the agent that has the most.
    """

    Q: Array
    R: Array
    R_neighbour: Array


@dataclass(frozen=True, eq=False)
class Design:
    """What a law may use to work out its numbers before the run, for the agents that it serves."""

    agents: Indices
    """Counted from zero. A `PerAgent` parameter has a row for each."""
    plant: Plant
    """The controller's model."""
    cost: Cost
    graph: Graph
    leader: Leader
    """As the controller expects it: one that follows the plant follows the model here."""
    sample_time: float | None
    seed: int
    duration: float
    initial: Array
    """(agent, state)"""
    offsets: Array
    """(agent, shared signal). `paths` adds to them, with a row for every agent of the network."""
    paths: Path | None
    phases: tuple[Phase, ...]
    """Empty if the graph is fixed."""
    links: Links | None
    sensors: Sensors | None
    actuators: Actuators | None

    @cached_property
    def _derived(self) -> dict[Hashable, Any]:
        return {}

    def once(self, work: Callable[["Design"], T]) -> T:
        """`work(design)`, kept so that a law's `parameters`, `warnings` and `notes` can share it."""
        return remember(self._derived, work, lambda: work(self))

    def targets(self, times: Array, order: int = 0) -> Array:
        """Where each agent's outputs should be, or a derivative of that: (agent, signal, time)."""
        outputs, motion = len(self.plant.outputs), partial(self.leader.states, times)
        targets = motion(order)[:outputs] + (order == 0) * self.offsets[:, :outputs, None]
        if self.paths:
            paths = self.paths.sample(times, order, motion)
            targets += paths[self.agents % len(paths)]
        return targets


def require_state_outputs(plant: Plant) -> None:
    if plant.output_map:
        fix = "Remove plant.outputs, or choose another law."
        raise ScenarioError(
            "controller.kind", "This law needs the agents to agree on their whole state.", fix
        )


class Law(ABC):
    """The base class for a control law. A subclass writes `control`, which gives one agent's input.

    `control` runs on symbols before the run, and is compiled. It sees only an `Agent`, so the law is local.
    """

    sampled: ClassVar[bool] = False
    """Whether the law needs ticks. It then takes 1 kHz unless the scenario sets `sample_time`."""

    def parameters(self, design: Design) -> Parameters:
        """The numbers that `control` finds in `agent.parameters`."""
        return {}

    def notes(self, design: Design) -> list[str]:
        """What `followsuit check` should say about the law on this network."""
        return []

    def warnings(self, design: Design) -> list[str]:
        """What a run should say too, since it explains an error that stays."""
        return []

    def lag(self) -> float:
        """How far behind the leader the agents mean to be, in seconds. The metrics allow for it."""
        return 0.0

    @abstractmethod
    def control(self, agent: "Agent") -> SX:
        """The input u, as a column or a list."""
