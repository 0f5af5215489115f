"""What it takes to read a run's arrays."""

from dataclasses import dataclass
from typing import Self

from followsuit.laws.kinds import kind_of
from followsuit.network.graph import Graph
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.results.metrics import Units
from followsuit.simulation.system import Settings, System


@dataclass(frozen=True, eq=False)
class Description:
    """A result file stores this too, so it can be read even where its law or plant, in Python, is missing."""

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    tracked: int
    """How many of the leading states count in the tracking error."""
    sliding: tuple[bool, ...]
    """For each joint of an arm, whether it is prismatic. Empty for other plants."""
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
            sliding=tuple(plant.sliding) if isinstance(plant, Arm) else (),
            graph=system.graph,
            offsets=system.offsets,
            laws=tuple(
                dict.fromkeys(kind_of(group.law) or type(group.law).__name__ for group in system.groups)
            ),
            settings=system.settings,
        )

    @property
    def units(self) -> Units:
        return Units.of_joints(self.sliding)
