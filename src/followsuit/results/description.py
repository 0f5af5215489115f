"""What it takes to read a run's arrays."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

from followsuit.laws.kinds import kind_of
from followsuit.network.graph import Graph
from followsuit.parameters import Array
from followsuit.plants.plant import Units
from followsuit.simulation.system import Settings, System


@dataclass(frozen=True, eq=False)
class Description:
    """A result file stores this too, so it can be read even where its law or plant, in Python, is missing."""

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    shared: tuple[str, ...]
    """What the local errors compare: the outputs, and then any derivatives of them."""
    outputs: tuple[str, ...]
    angles: tuple[int, ...]
    """The rows of `shared` whose errors wrap."""
    units: Units
    graph: Graph
    offsets: Array
    """(agent, shared signal)"""
    laws: tuple[str, ...]
    metrics: dict[str, str]
    """What each of the scenario's own metrics is."""
    settings: Settings

    @classmethod
    def of(cls, system: System) -> Self:
        plants = sorted((group.plant for group in system.groups), key=lambda plant: -len(plant.inputs))
        # Only plants with outputs of their own need not mean the same by their states and inputs.
        named = plants if plants[0].output_map else plants[:1]
        states = _labels([plant.states for plant in named])
        return cls(
            states=states + max((tuple(plant.states) for plant in plants), key=len)[len(states) :],
            inputs=_labels([plant.inputs for plant in named]),
            shared=system.shared,
            outputs=system.outputs,
            angles=system.wrapped,
            units=plants[0].units,
            graph=system.graph,
            offsets=system.offsets,
            laws=tuple(
                dict.fromkeys(kind_of(group.law) or type(group.law).__name__ for group in system.groups)
            ),
            metrics={each.name: f"{each.reduction} of {each.text}" for each in system.metrics},
            settings=system.settings,
        )


def _labels(lists: list[tuple[str, ...]]) -> tuple[str, ...]:
    """Where the agents' names for a row differ, its label has them all, as in "heading/vx"."""
    return tuple("/".join(dict.fromkeys(filter(None, names))) for names in zip_longest(*lists))
