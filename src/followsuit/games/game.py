"""A system seen as a game: its models, its box of starts, and the checks that its costs can be finite."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.batch import Batch
from followsuit.errors import ScenarioError
from followsuit.games.leader_samples import follow, motion
from followsuit.games.model import Local, models_of
from followsuit.laws.law import Cost
from followsuit.parameters import Array, Indices
from followsuit.phrases import name_agents
from followsuit.plants.leader import Trajectory
from followsuit.simulation.system import System

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_STATES = 4000
"""Agents times states."""


@dataclass(frozen=True, eq=False)
class Starts:
    """States of the whole network. The batch is last."""

    t: Array
    z: Array
    """The leader's own state."""
    x: Array
    """(agent, state, batch)"""

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, chosen: slice | Indices) -> Self:
        return replace(self, t=self.t[chosen], z=self.z[:, chosen], x=self.x[..., chosen])

    def then(self, others: Self) -> Self:
        return type(self)(
            *(
                np.concatenate(pair, axis=-1)
                for pair in zip(vars(self).values(), vars(others).values(), strict=True)
            )
        )


class Game:
    """Agents count from zero. y_i = x_i - offset_i - x_0 is the tracking error, and e = (L + B) y."""

    def __init__(self, system: System) -> None:
        self.system = self._given = system
        self.agents, self.states = system.initial.shape
        _check_scope(system)
        self.sizes = np.where(system.spread > 0, system.spread, system.spread.max())
        """What errors are measured against: the box's half-widths, with none at zero."""
        self.models, self.places = models_of(system)
        self.path = follow(system.leader, system.settings.duration)
        self.linear = True
        for i, (model, row) in enumerate(self.places):
            t, x = self.samples(i)
            model.check_affine(row, t, x)
            self.linear = self.linear and model.is_linear(model.at(row, t, x), x)
        self._check_formation()
        if self.linear:
            # The errors of a linear plant do not depend on the leader, whose growth would only cost digits.
            origin = Trajectory(lambda t, p: SX.zeros(self.states))
            self.system = replace(system, leader=origin, offsets=np.zeros_like(system.offsets))
            self.path = follow(origin, system.settings.duration)
        elif self.path.escapes:
            cause = f"The leader grows without bound after {self.path.t[-1]:.3g} s."
            raise ScenarioError("leader", cause, "Start it where its path stays bounded.")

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
            weights = (
                group.cost.Q,
                np.pad(group.cost.R, (0, most - len(group.cost.R))),
                group.cost.R_neighbour,
            )
            pairs = zip(weights, (errors, inputs, heard), strict=True)
            costs[group.agents] = sum(
                np.tensordot(W.ravel(), moments[:, group.agents], 1) for W, moments in pairs
            )
        return costs

    def neighbours(self, i: int) -> list[int]:
        return sorted(
            self.adjacency.indices[self.adjacency.indptr[i] : self.adjacency.indptr[i + 1]].tolist()
        )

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

    def hearing(self, neighbours: bool) -> list["csr_array"]:
        """The matrices that take y to e, and with `neighbours` to m_i = Σ a_ij e_j."""
        return [self.laplacian, self.adjacency @ self.laplacian][: 1 + neighbours]

    @cached_property
    def at_rest(self) -> bool:
        """Whether the leader stands still and the plants do not change with time."""
        steady = not any(ca.depends_on(model.rate, model.t) for model in self.models)
        return steady and bool((np.ptp(self.path.x, axis=1) <= 1e-9 * self.sizes).all())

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
        return Starts(
            self.path.t[at], self.path.z[:, at], self.path.x[:, at] + self.system.offsets[..., None] + box
        )

    def _check_formation(self) -> None:
        """Zero input must keep zero error, or else every policy has an infinite cost."""
        drift = self._drift(self.system.offsets)
        if drift.any():
            raise ScenarioError(
                "leader" if self._drift(0 * self.system.offsets).any() else "agents.offsets",
                f"Zero input cannot hold the formation: in place, {name_agents(np.flatnonzero(drift) + 1)} "
                f"would drift from the leader at up to {drift.max():.3g} per second. Holding it takes input "
                "for ever, so the cost is infinite.",
                "Let the leader follow the plant (leader.state), and count the input from the value that "
                "holds an agent in place: to cruise at 20, write u - drag * (v^2 - 20^2) for u - drag * v^2.",
            )

    def _drift(self, offsets: Array) -> Array:
        """How fast each agent would leave these places under zero input, or 0 if that is only rounding."""
        drift = np.zeros(self.agents)
        for i, offset in enumerate(offsets):
            local = self.at(i, self.path.t, self.path.x + offset[:, None])
            size = np.abs(self.path.rate) + np.abs(np.nan_to_num(local.A)).transpose(0, 2, 1) @ self.sizes
            missed = np.abs(local.f - self.path.rate)
            drift[i] = (missed * (missed > 1e-6 * size + 1e-12)).max()
        return drift


def _check_scope(system: System) -> None:
    for key, used, what in (
        ("graph.phases", system.phases, "a switching graph"),
        ("agents.offsets", system.paths, "offsets that move"),
        ("leader.file", system.leader.pieces, "a recorded leader"),
    ):
        if used:
            fix = "Learn without it. To run with it, name the saved policy in controller.file."
            raise ScenarioError(key, f"The game is not defined for {what}.", fix)
    if system.initial.size > MOST_STATES:
        cause = f"The network has {system.initial.size:,} states in all."
        raise ScenarioError("graph", cause, f"Learning and verification take at most {MOST_STATES:,}.")
    if not system.spread.any():
        raise ScenarioError(
            "agents.spread", "The box of starts has no width.", "Give it a positive half-width."
        )
