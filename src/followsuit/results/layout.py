"""What it takes to read a run's arrays."""

from dataclasses import dataclass
from typing import Self

from followsuit.laws.kinds import KINDS
from followsuit.network.graph import Graph
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.simulation.system import Settings, System


@dataclass(frozen=True, eq=False)
class Layout:
    """A result file stores this too, so it can be read even where its law or plant, in Python, is missing."""

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    tracked: int
    """How many of the leading states count in the tracking error."""
    angular: bool
    """Whether the agents are arms, so that the units are known."""
    graph: Graph
    offsets: Array
    """(agent, state)"""
    laws: tuple[str, ...]
    settings: Settings

    @classmethod
    def of(cls, system: System) -> Self:
        plant = max((group.plant for group in system.groups), key=lambda plant: len(plant.inputs))
        return cls(
            states=tuple(plant.states),
            inputs=tuple(plant.inputs),
            tracked=plant.tracked,
            angular=isinstance(plant, Arm),
            graph=system.graph,
            offsets=system.offsets,
            laws=tuple(dict.fromkeys(_kind(type(group.law)) for group in system.groups)),
            settings=system.settings,
        )


def _kind(law: type) -> str:
    """A built-in law's kind, or the name of a user's class."""
    places = ((kind, *place.split(":")) for kind, place in KINDS.items())
    found = (
        kind for kind, module, name in places if name == law.__name__ and law.__module__.startswith(module)
    )
    return next(found, law.__name__)
