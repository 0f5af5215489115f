"""What a policy was learned for, and whether another system is the same problem."""

from typing import Self

import numpy as np

from followsuit.games.model import models_of
from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.simulation.system import System

Rows = list[list[float]]
PROBES = 6


class Purpose(Options):
    """Lists run over the agents. The plant is recorded by its f and g at a few points."""

    states: list[str]
    edges: Rows
    costs: Rows
    """Q, R and R_neighbour, each row by row."""
    offsets: Rows
    spread: list[float]
    leader: list[float]
    points: Rows
    """Each a time and a state, to which an agent's offset is added."""
    plants: Rows

    @classmethod
    def of(cls, system: System, like: "Purpose | None" = None) -> Self:
        """With `like`, the plants are probed where those were."""
        leader, n = system.leader.start(), len(system.spread)
        widths = np.where(system.spread > 0, system.spread, 1)
        box = np.random.default_rng(0).uniform(-1, 1, (PROBES, n)) * widths
        points = np.array(like.points) if like else np.c_[np.linspace(0, 0.7, PROBES), leader + box]
        offsets = np.array(like.offsets) if like else system.offsets
        costs, plants = [], []
        for (model, row), offset in zip(models_of(system)[1], offsets, strict=True):
            local = model.at(row, points[:, 0], (points[:, 1:] + offset).T)
            plants.append(_flat(local.f, local.g))
            costs.append(_flat(*vars(model.group.cost).values()))
        return cls(
            states=list(system.groups[0].plant.states),
            edges=sorted(system.graph.edges()),
            costs=costs,
            offsets=system.offsets.tolist(),
            spread=system.spread.tolist(),
            leader=leader.tolist(),
            points=points.tolist(),
            plants=plants,
        )

    def differences(self, system: System) -> list[str]:
        """Which of the graph, the plant and the cost differ. Other starts are a policy's everyday use."""
        other = self.of(system, self)
        pairs = {"graph": "edges", "plant": "plants", "cost": "costs"}
        return [
            name for name, field in pairs.items() if not _same(getattr(self, field), getattr(other, field))
        ]


def _flat(*arrays: Array) -> list[float]:
    return np.nan_to_num(np.concatenate(arrays, axis=None)).tolist()


def _same(first: Rows, second: Rows) -> bool:
    shaped = list(map(len, first)) == list(map(len, second))
    return shaped and np.allclose(np.concatenate(first), np.concatenate(second), rtol=1e-9, atol=1e-12)
