"""Laws that need more than a kernel: learning before a run, or updates between its chunks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from followsuit.laws.law import Law
from followsuit.parameters import Array, Progress
from followsuit.simulation.setup import Setup
from followsuit.simulation.simulation import Simulation
from followsuit.simulation.system import System

MEASURED = "_measured"
"""The memory in which a sampled law that is driven keeps its last measurement."""


class Observed:
    """A run as its controllers know it: its time, what they measure and remember, and the leader."""

    def __init__(self, simulation: Simulation) -> None:
        sampled, size = simulation.system.sample_time, simulation.system.believed.initial.shape[1]
        self.advance: Callable[[float], None] = lambda until: simulation.advance(until)
        self.failed: Callable[[], bool] = lambda: simulation.failed
        self.time: Callable[[], float] = lambda: simulation.time
        self.leader: Callable[[], Array] = lambda: simulation.leader
        """The leader's own state z."""
        self.measured: Callable[[], Array] = lambda: (
            simulation.read(MEASURED) if sampled else simulation.states[:, :size]
        )
        """(agent, state). Continuous feedback measures exactly."""
        self.read: Callable[[str], Array] = lambda name: simulation.read(name)
        self.write: Callable[[str, ArrayLike], None] = lambda name, values: simulation.write(name, values)
        self.extend: Callable[[System], None] = lambda believed: simulation.extend(
            Setup.of(with_laws(simulation.system, believed))
        )
        """Takes this system's laws, which must be such that they would have acted the same until now."""


class Learner(Law):
    """Each hook is called once a run, on the law of the first group that has a learner.

    The system that it is given is the believed one.
    """

    def check(self, system: System) -> list[str]:
        """Refuses a system that it cannot learn on, without learning. Gives notes for `followsuit check`."""
        return []

    def validation(self, system: System) -> list[str]:
        """What has been checked of its policy on this system, in sentences."""
        return []

    def prepare(self, system: System, progress: Progress | None, threads: int | None = None) -> System:
        """The system with the laws to run, once they are learned. Its groups may be split."""
        return system

    def drive(self, run: Observed, progress: Progress | None) -> Sequence[str] | None:
        """May advance the run in chunks, and change its memory between them. Gives notes for the result."""
        return None


def learner_of(system: System) -> Learner | None:
    return next((group.law for group in system.groups if isinstance(group.law, Learner)), None)


def validation(learner: Learner, system: System) -> list[str]:
    """What holds for the model is not claimed of a plant that differs from it."""
    claims = learner.validation(system.believed)
    if claims and any(group.plant is not group.model for group in system.groups):
        return ["The policy has not been validated on this plant, which differs from the controller's model."]
    return claims


def prepared(system: System, progress: Progress | None, threads: int | None = None) -> System:
    """The system to run, with whatever had to be learned first."""
    if (learner := learner_of(system)) is None:
        return system
    return with_laws(system, learner.prepare(system.believed, progress, threads))


def with_laws(system: System, believed: System) -> System:
    groups = believed.groups
    found = (replace(system.group_of(new.agents[0] + 1).select(new.agents), law=new.law) for new in groups)
    return replace(system, groups=tuple(found))
