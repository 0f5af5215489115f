"""What a policy was learned for, and whether another system is the same problem."""

import math
from functools import cache, cached_property
from typing import Any, Self

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field

from followsuit.engine.fingerprint import fingerprint
from followsuit.engine.packing import Packed, constants
from followsuit.engine.tape import column, stack
from followsuit.games.formation import beside_leader, first_places
from followsuit.games.game import Game
from followsuit.games.model import models_of
from followsuit.laws.law import Cost
from followsuit.options import Options
from followsuit.parameters import Array, Indices
from followsuit.plants.leader import Leader
from followsuit.plants.plant import Plant
from followsuit.plants.stored import StoredPlant
from followsuit.simulation.system import Group, System

Rows = list[list[float]]


class StoredModel(Options):
    agents: list[int]
    """Counted from 1."""
    plant: dict[str, Any]
    """The data of a `StoredPlant`."""


class Scope(Options):
    """What a policy's validation covered."""

    leader: str
    """The fingerprint of its equations and its start."""
    reach: list[float]
    """How far from its place in the formation an agent may start: the box, or the scenario's own starts."""
    places: Rows
    """The least and the greatest of each state, over the leader's path and the formation."""
    conditions: str = ""
    """The sample time, links, sensors and actuators, if there are any."""


class LearnedFor(Options):
    """Lists run over the agents."""

    states: list[str]
    edges: Rows
    costs: Rows
    """Q, R and R_neighbour, each row by row."""
    offsets: Rows
    spread: list[float]
    leader: list[float]
    models: list[StoredModel] = Field(default=[])
    scope: Scope | None = None
    points: Rows = Field(default=[])
    """Version 1 has no `models` and no `scope`, but a few points: each a time and a state less the offset."""
    plants: Rows = Field(default=[])
    """Each agent's f and g at the `points`."""

    @classmethod
    def of(cls, game: Game) -> Self:
        system = game.given
        models = [
            StoredModel(agents=(g.agents + 1).tolist(), plant=StoredPlant.data_of(g.model, len(g.agents)))
            for g in system.groups
        ]
        return cls(
            states=max([list(group.model.states) for group in system.groups], key=len),
            edges=sorted(system.graph.edges()),
            costs=_costs(system),
            offsets=system.offsets.tolist(),
            spread=system.spread.tolist(),
            leader=system.leader.start().tolist(),
            models=models,
            scope=_scope(game),
        )

    @cached_property
    def carried(self) -> list[tuple[Indices, Plant, Cost]]:
        """The groups of agents that learned, counted from zero, each with its model and its cost."""
        found = []
        for stored in self.models:
            agents, plant = np.array(stored.agents) - 1, StoredPlant(stored.plant, len(stored.agents))
            weights = np.split(
                np.array(self.costs[agents[0]]), np.cumsum([len(plant.shared) ** 2, len(plant.inputs) ** 2])
            )
            found.append((agents, plant, Cost(*(W.reshape(math.isqrt(len(W)), -1) for W in weights))))
        return found  # type: ignore[return-value]

    def knows(self, group: Group) -> bool:
        """Whether the group's model is the one that it learned on."""
        return _fingerprints(group.agents, group.model).items() <= self._fingerprints.items()

    def differences(self, system: System) -> list[str]:
        """Which of the graph, the model and the cost differ."""
        if self.models:
            known = all(map(self.knows, system.groups))
        else:
            known = _same(self.plants, self._probed(system))
        same = {
            "graph": _same(self.edges, sorted(system.graph.edges())),
            "plant": known,
            "cost": _same(self.costs, _costs(system)),
        }
        return [name for name, equal in same.items() if not equal]

    def outside(self, system: System, tracking: bool) -> list[int]:
        """The agents, counted from 1, that start where the policy was not validated."""
        reach = (1 + 1e-9) * np.array(self.scope.reach if self.scope else self.spread)
        beyond = _distances(system, tracking) > np.where(reach > 0, reach, np.inf)
        if self.scope:
            low, high = np.array(self.scope.places)
            slack = np.where(reach > 0, reach, np.inf) + 1e-2 * (high - low)  # The path is known by samples.
            beyond |= (system.initial < low - slack) | (system.initial > high + slack)
        return (np.flatnonzero(beyond.any(axis=1)) + 1).tolist()

    def covers(self, system: System) -> bool:
        """Whether it is known to be the problem on which the policy was validated, but for the starts."""
        return bool(
            self.scope
            and not (self.differences(system) or system.phases or system.paths or system.leader.pieces)
            and self.scope.conditions == _conditions(system)
            and self.scope.leader == _leader(system.leader)
            and _same(self.offsets, system.offsets.tolist())
            and (system.spread <= (1 + 1e-9) * np.array(self.spread)).all()
        )

    @cached_property
    def _fingerprints(self) -> dict[int, str]:
        return {
            i: name for agents, plant, _ in self.carried for i, name in _fingerprints(agents, plant).items()
        }

    def _probed(self, system: System) -> Rows:
        t, x = np.array(self.points)[:, 0], np.array(self.points)[:, 1:]
        places = zip(models_of(system)[1], self.offsets, strict=True)
        found = (model.at(row, t, (x + offset).T) for (model, row), offset in places)
        return [_flat(local.f, local.g) for local in found]


def _costs(system: System) -> Rows:
    costs = {int(i): _flat(*vars(group.cost).values()) for group in system.groups for i in group.agents}
    return [costs[i] for i in range(len(costs))]


def _scope(game: Game) -> Scope:
    system = game.given
    places = (
        game.formation.x if game.system.leader is system.leader else beside_leader(system, game.formation.t).x
    )
    places = np.nan_to_num(places)
    return Scope(
        leader=_leader(system.leader),
        reach=np.maximum(system.spread, _distances(system, game.tracking).max(axis=0)).tolist(),
        places=[places.min(axis=(0, 2)).tolist(), places.max(axis=(0, 2)).tolist()],
        conditions=_conditions(system),
    )


def _conditions(system: System) -> str:
    return (
        repr((system.sample_time, system.links, system.sensors, system.actuators))
        if system.sample_time
        else ""
    )


def _distances(system: System, tracking: bool) -> Array:
    """(agent, state), from each start to its place in the formation."""
    return np.abs(system.initial - first_places(system, tracking))


def _fingerprints(agents: Indices, plant: Plant) -> dict[int, str]:
    """For each agent, that of its equations, outputs and input limits, with its numbers put in."""
    p = Packed(plant.parameters, len(agents))
    t, x, u = SX.sym("t"), SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
    limits = plant.input_limits(p.symbols) or ()
    equations = stack(plant.disturbed(t, x, u, p.symbols), plant.share(x, p.symbols), *limits)

    @cache
    def named(*values: float) -> str:
        return fingerprint(ca.substitute(equations, p.vector, stack(*values)), stack(t, x, u))

    return {int(i): named(*values) for i, values in zip(agents, p.values.T.tolist(), strict=True)}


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
