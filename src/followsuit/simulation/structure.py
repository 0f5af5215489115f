"""All that decides a run's machine code. A loop is built from this alone, and so is kept under it."""

from dataclasses import dataclass

from followsuit.engine.llvm.target import Target
from followsuit.simulation.equations import AgentEquations, LeaderEquations, Name
from followsuit.simulation.own_metrics import Reduction


@dataclass(frozen=True)
class LinkStructure:
    outages: int
    extrapolate: bool
    varied: bool
    """Whether links differ in their timing or loss, or have jitter."""


@dataclass(frozen=True)
class Structure:
    groups: tuple[AgentEquations, ...]
    per_agent: tuple[frozenset[Name], ...]
    """For each group, the parameters that differ between its agents."""
    leader: LeaderEquations
    leaders: int
    implied: bool
    """Whether each agent has shares of its own in the leaders, or in the mean."""
    by_distance: bool
    sampled: bool
    phases: int
    pairs: tuple[tuple[int, int], ...]
    """The products u_a u_b that some neighbour's cost weighs."""
    lagged: bool
    """Whether the agents mean to be behind the leader."""
    signals: tuple[str, ...]
    """The law's signals that are stored."""
    metrics: tuple[tuple[str, Reduction, bool], ...]
    """The scenario's own: each one's name, its reduction, and whether only the window counts."""
    between_ticks: bool
    """Whether some samples fall inside a tick."""
    links: LinkStructure | None
    sensor_noise: bool
    encoders: bool
    latency: bool
    actuator_lag: bool
    large: bool
    """Whether there are enough agents to pay for wider blocks, and for passes that overlap."""

    @property
    def target(self) -> Target:
        """Across runs."""
        return Target.host(max(equations.size for equations in self.groups))

    @property
    def target_alone(self) -> Target:
        return Target.host(max(equations.size for equations in self.groups), 16 if self.large else 8)
