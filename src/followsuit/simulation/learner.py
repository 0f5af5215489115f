"""Laws that need more than a kernel: learning before a run, or updates between its chunks."""

from collections.abc import Sequence
from dataclasses import replace

from followsuit.laws.law import Law
from followsuit.parameters import Progress
from followsuit.simulation.simulation import Simulation
from followsuit.simulation.system import System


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
        """The system with the laws to run, and the models that they believe, once they are learned."""
        return system

    def drive(self, simulation: Simulation, progress: Progress | None) -> Sequence[str] | None:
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
    pairs = zip(system.groups, learner.prepare(system.believed, progress, threads).groups, strict=True)
    return replace(system, groups=tuple(replace(own, law=new.law, model=new.model) for own, new in pairs))
