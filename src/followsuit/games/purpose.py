"""What a policy was learned for, and whether another system is the same problem."""

from functools import cache
from typing import Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.fingerprint import fingerprint
from followsuit.engine.packing import constants
from followsuit.engine.tape import column, stack
from followsuit.games.leader_samples import follow
from followsuit.games.model import Model, models_of
from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.plants.leader import Leader
from followsuit.simulation.system import System

Rows = list[list[float]]
PROBES = 6


class Scope(Options):
    """What a policy's validation covered."""

    casadi: str
    """The version that the fingerprints hold for."""
    plants: list[str]
    """For each agent, the fingerprint of its equations and input limits."""
    leader: str
    reach: list[float]
    """How far from its place in the formation an agent may start: the box, or the scenario's own starts."""
    places: Rows
    """The least and the greatest of each state, over the leader's path and the formation."""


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
    scope: Scope | None = None
    """Not in the files of version 0.1."""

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
            scope=None if like else _scope(system),
        )

    def differences(self, system: System) -> list[str]:
        """Which of the graph, the plant and the cost differ."""
        other, scope = self.of(system, self), self._comparable()
        same = {
            "graph": _same(self.edges, other.edges),
            "plant": _same(self.plants, other.plants) and (not scope or scope.plants == _plants(system)),
            "cost": _same(self.costs, other.costs),
        }
        return [name for name, equal in same.items() if not equal]

    def outside(self, system: System) -> list[int]:
        """The agents, counted from 1, that start where the policy was not validated."""
        reach = (1 + 1e-9) * np.array(self.scope.reach if self.scope else self.spread)
        beyond = _distances(system) > np.where(reach > 0, reach, np.inf)
        if self.scope:
            low, high = np.array(self.scope.places)
            slack = np.where(reach > 0, reach, np.inf) + 1e-2 * (high - low)  # The path is known by samples.
            beyond |= (system.initial < low - slack) | (system.initial > high + slack)
        return (np.flatnonzero(beyond.any(axis=1)) + 1).tolist()

    def covers(self, system: System) -> bool:
        """Whether it is known to be the problem on which the policy was validated, but for the starts."""
        scope = self._comparable()
        return bool(
            scope
            and not (self.differences(system) or system.phases or system.paths)
            and not (system.links or system.sensors or system.actuators)
            and scope.leader == _leader(system.leader)
            and _same(self.offsets, system.offsets.tolist())
            and (system.spread <= (1 + 1e-9) * np.array(self.spread)).all()
        )

    def _comparable(self) -> Scope | None:
        return self.scope if self.scope and self.scope.casadi == ca.__version__ else None


def _scope(system: System) -> Scope:
    path, offsets = follow(system.leader, system.settings.duration).x[: len(system.spread)], system.offsets
    return Scope(
        casadi=ca.__version__,
        plants=_plants(system),
        leader=_leader(system.leader),
        reach=np.maximum(system.spread, _distances(system).max(axis=0)).tolist(),
        places=[
            (path.min(axis=1) + offsets.min(axis=0)).tolist(),
            (path.max(axis=1) + offsets.max(axis=0)).tolist(),
        ],
    )


def _distances(system: System) -> Array:
    """(agent, state), from each start to its place in the formation."""
    return np.abs(system.initial - system.offsets - system.leader.start()[: len(system.spread)])


def _plants(system: System) -> list[str]:
    @cache
    def named(model: Model, *values: float) -> str:
        equations = stack(model.rate, *(model.limits or ()))
        equations = ca.substitute(equations, model.parameters.vector, stack(*values))
        return fingerprint(equations, stack(model.t, model.x, model.u))

    return [named(model, *model.parameters.values[:, row].tolist()) for model, row in models_of(system)[1]]


def _leader(leader: Leader) -> str:
    t, z = SX.sym("t"), SX.sym("z", len(leader.initial))
    piece = SX.sym("piece", leader.pieces.size if leader.pieces else 0)
    p = {**constants(leader.parameters), "piece": piece}
    parts = leader.state(t, z, p), leader.rate(t, z, p), leader.start().tolist()
    return fingerprint(stack(*map(column, parts)), stack(t, z, piece))


def _flat(*arrays: Array) -> list[float]:
    return np.nan_to_num(np.concatenate(arrays, axis=None)).tolist()


def _same(first: Rows, second: Rows) -> bool:
    shaped = list(map(len, first)) == list(map(len, second))
    return shaped and np.allclose(np.concatenate(first), np.concatenate(second), rtol=1e-9, atol=1e-12)
