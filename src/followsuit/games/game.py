"""A system seen as a game: its models, its costs, its graph and its box of starts."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.batch import Batch
from followsuit.games.leader_samples import follow, motion
from followsuit.games.model import Local, models_of
from followsuit.games.refusals import check_bounded, check_formation, check_scope
from followsuit.games.starts import Starts
from followsuit.laws.law import Cost
from followsuit.parameters import Array
from followsuit.plants.leader import Trajectory
from followsuit.simulation.system import System

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Game:
    """Agents count from zero. y_i = x_i - offset_i - x_0 is the tracking error, and e = (L + B) y."""

    def __init__(self, system: System) -> None:
        self.system = self._given = system
        self.agents, self.states = system.initial.shape
        check_scope(system)
        self.sizes = system.sizes
        self.models, self.places = models_of(system)
        self.path = follow(system.leader, system.settings.duration)
        self.linear = True
        for i, (model, row) in enumerate(self.places):
            t, x = self.samples(i)
            model.check_affine(row, t, x)
            self.linear = self.linear and model.is_linear(model.at(row, t, x), x)
        check_formation(self.places, self.path, system.offsets, self.sizes)
        if self.linear:
            # The errors of a linear plant do not depend on the leader, whose growth would only cost digits.
            origin = Trajectory(lambda t, p: SX.zeros(self.states))
            self.system = replace(system, leader=origin, offsets=np.zeros_like(system.offsets))
            self.path = follow(origin, system.settings.duration)
        check_bounded(self.path)

    def cost(self, i: int) -> Cost:
        return self.places[i][0].group.cost

    def at(self, i: int, t: Array, x: Array) -> Local:
        model, row = self.places[i]
        return model.at(row, t, x)

    def scale(self, i: int) -> Array:
        """(l_ii + b_i) R⁻¹"""
        return self.system.graph.degree[i] * np.linalg.inv(self.cost(i).R)

    def efforts(self, i: int) -> dict[int, Array]:
        """R_ij, for agent i itself and each agent j that it hears."""
        sizes = {j: self.places[j][0].inputs for j in self.neighbours(i)}
        return {i: self.cost(i).R} | {j: self.cost(i).R_neighbour[:m, :m] for j, m in sizes.items()}

    def costs(self, errors: Array, inputs: Array) -> Array:
        """J_i as (agent, batch), from ∫ e eᵀ and ∫ u uᵀ as (entry, agent, batch), the inputs padded."""
        heard = np.array([self.links @ entry for entry in inputs])
        costs, most = np.empty(errors.shape[1:]), round(len(inputs) ** 0.5)
        for group in self.system.groups:
            cost, own = group.cost, group.agents
            R = np.pad(cost.R, (0, most - len(cost.R)))
            terms = (cost.Q, errors), (R, inputs), (cost.R_neighbour, heard)
            costs[own] = sum(np.tensordot(W.ravel(), moments[:, own], 1) for W, moments in terms)
        return costs

    def neighbours(self, i: int) -> list[int]:
        first, end = self.adjacency.indptr[i : i + 2]
        return sorted(self.adjacency.indices[first:end].tolist())

    @cached_property
    def laplacian(self) -> "csr_array":
        """L + B"""
        return self.system.graph.pinned_laplacian()

    @cached_property
    def adjacency(self) -> "csr_array":
        """a_ij"""
        found = -self.laplacian
        found.setdiag(0)
        found.eliminate_zeros()
        return found

    @cached_property
    def links(self) -> "csr_array":
        """1 where i hears j."""
        return self.adjacency.sign()

    @cached_property
    def acyclic(self) -> bool:
        """Whether nothing that an agent does comes back to it."""
        from scipy.sparse.csgraph import connected_components

        return connected_components(self.adjacency, connection="strong")[0] == self.agents

    def hearing(self, neighbours: bool) -> list["csr_array"]:
        """The matrices that take y to e, and with `neighbours` to m_i = Σ a_ij e_j."""
        return [self.laplacian, self.adjacency @ self.laplacian][: 1 + neighbours]

    @cached_property
    def at_rest(self) -> bool:
        """Whether the leader stands still and the plants do not change with time."""
        steady = not any(ca.depends_on(model.rate, model.t) for model in self.models)
        return steady and bool((np.ptp(self.path.x, axis=1) <= 1e-9 * self.sizes).all())

    def nearly_linear(self, horizon: float) -> bool:
        """Whether no input is limited, and over the box g varies by under 5% and df/dx by too little to
        move an error by half of the box within `horizon`.
        """

        def steady(local: Local) -> bool:
            drift = horizon * np.ptp(local.A, axis=-1) @ self.sizes / self.sizes
            return drift.max() < 0.5 and (np.ptp(local.g, axis=-1) <= 0.05 * np.abs(local.g[..., 0])).all()

        unlimited = all(model.limits is None for model in self.models)
        return unlimited and all(steady(self.at(i, *self.samples(i))) for i in range(self.agents))

    def leader(self, points: Starts) -> list[Array]:
        """x_0 and its rate at these points."""
        return self._motion(points.t, points.z)[1:]

    def placed(self, points: Starts) -> Starts:
        """States of a run of the given system, as states of this game, whose leader may have been moved."""
        if self.system is self._given:
            return points
        leader = motion(self._given.leader).map(len(points))(points.t[None], points.z)[1].full()
        return Starts(points.t, points.z[:0], points.x - self._given.offsets[..., None] - leader)

    @cached_property
    def _motion(self) -> Batch:
        move = motion(self.system.leader)
        inputs = move.sx_in()
        return Batch(inputs, move.call(inputs))

    def samples(self, i: int, count: int = 64, scale: float = 1.0) -> tuple[Array, Array]:
        """Times, and states of agent i in its box around the leader's path."""
        at = np.linspace(0, len(self.path.t) - 1, count).astype(int)
        box = np.random.default_rng(0).uniform(-scale, scale, (self.states, count)) * self.sizes[:, None]
        return self.path.t[at], self.path.x[:, at] + self.system.offsets[i][:, None] + box

    def starts(
        self, count: int, seed: int | tuple[int, int], scale: float = 1.0, reach: Array | None = None
    ) -> Starts:
        """Sobol points: the leader anywhere on its path, and each agent in `scale` times its box.

        `reach`, as (agent, state), replaces the box's half-widths.
        """
        from scipy.stats import qmc

        with warnings.catch_warnings(action="ignore"):  # About counts that are not powers of two.
            unit = qmc.Sobol(1 + self.agents * self.states, rng=np.random.default_rng(seed)).random(count).T
        at = (unit[0] * len(self.path.t)).astype(int)
        widths = scale * (self.system.spread if reach is None else reach)
        box = (2 * unit[1:] - 1).reshape(self.agents, self.states, count) * widths[..., None]
        x = self.path.x[:, at] + self.system.offsets[..., None] + box
        return Starts(self.path.t[at], self.path.z[:, at], x)
