"""A system seen as a game: its players, their models, and the box of starts around the formation."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.errors import ScenarioError
from followsuit.games import formation, refusals
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback, Form, Region
from followsuit.games.information import Information, relays
from followsuit.games.model import Local, models_of
from followsuit.games.players import Players
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.starts import Starts
from followsuit.parameters import Array
from followsuit.plants.leader import Trajectory
from followsuit.simulation.system import System

EARLY = 0.25
"""The share of starts at time zero under a feedforward. Every run begins there, and
the motion there may never recur."""


class Game(Players):
    """`given` is the system as the controllers believe it. `system` is that under continuous feedback.

    It is `tracking` if the formation takes a feedforward.
    """

    def __init__(self, given: System, discount: float = 0.0, threads: int = 1) -> None:
        self.given, self.threads = given, threads
        self.models, self.rows = models_of(given)
        refusals.check_scope(given, self.models)
        self.linear = all(model.linear for model in self.models) and not given.coupling
        if not self.linear:
            refusals.check_leader(given, given.settings.duration)
        self.tracking = formation.needs_feedforward(given)
        refusals.check_held(given)

        changes: dict[str, object] = {"sample_time": None, "record_signals": [], "record_time": None}
        settings = given.settings.model_copy(update=changes)
        system = replace(given, links=None, sensors=None, actuators=None, metrics=(), settings=settings)
        if self.linear and not self.tracking:
            # The errors of a linear plant do not depend on the leader, whose growth would only cost digits.
            places = formation.first_places(given, False)
            if all(self._rests_at_zero(i) for i in range(len(places))):
                origin = Trajectory(lambda t, p: SX.zeros(places.shape[1]))
                moved = {"offsets": 0 * places, "initial": given.initial - places, "paths": None}
                system = replace(system, leader=origin, believed_leader=origin, **moved)  # type: ignore[arg-type]
        super().__init__(system, discount)
        self.sizes, first = system.sizes, formation.first_places(system, self.tracking)
        slopes = (self.at(i, np.zeros(1), place[:, None]).C[..., 0] for i, place in enumerate(first))
        self.error_sizes = np.max([np.abs(C) @ self.sizes[: C.shape[1]] for C in slopes], axis=0).clip(1e-9)
        """The half-widths of the box in the signals that the agents share."""

    def _rests_at_zero(self, i: int) -> bool:
        model = self.rows[i][0]
        return not (
            ca.depends_on(model.f, model.t) or self.at(i, np.zeros(1), np.zeros((model.states, 1))).f.any()
        )

    def unlimited(self) -> "Game":
        """The same game without input limits."""
        plants = [group.model.with_input_limits(-np.inf, np.inf) for group in self.given.groups]
        groups = (
            replace(group, plant=plant, model=plant)
            for group, plant in zip(self.given.groups, plants, strict=True)
        )
        return Game(replace(self.given, groups=tuple(groups)), self.discount, self.threads)

    def states(self, i: int) -> int:
        return self.rows[i][0].states

    def at(self, i: int, t: Array, x: Array) -> Local:
        model, row = self.rows[i]
        return model.at(row, t, x)

    def scale(self, i: int) -> Array:
        """(l_ii + b_i) R⁻¹"""
        return self.system.graph.degree[i] * np.linalg.inv(self.cost(i).R)

    def feedbacks(
        self, critics: Sequence[Critic] | None, information: Information = "own", regulated: bool = False
    ) -> list[Feedback]:
        """Equation (25) for each critic, or for V = 0, with zeros for whatever else its agent hears."""
        given, width, found = self.given, self.system.initial.shape[1], []
        lag = (given.sample_time or 0.0) / 2 + (given.actuators.latency if given.actuators else 0.0)
        form = Form(regulated=regulated or self.tracking, tracking=self.tracking, lag=lag, width=width)
        for i, (routes, sources) in enumerate(relays(self.adjacency, information, width)):
            n = self.states(i)
            columns = n + self.tracking * len(self.error_sizes) + width * sum(map(len, routes[1::2]))
            critic = critics[i] if critics else Critic.quadratic(np.zeros((n, n)))
            if critic.P.shape[1] > columns:
                cause = "It uses more signals than the agents hear."
                raise ScenarioError("start", cause, "Set controller.information as it was for that policy.")
            critic = critic.widened(columns)
            # A region without bounds, which learning can set without compiling anew.
            region = Region(np.zeros(n + columns), np.zeros(n + columns), critic.P) if self.tracking else None
            found.append(Feedback(self.scale(i), critic, None, region, routes, sources, form))
        return found

    def rollouts(self, feedbacks: Sequence[Feedback]) -> Rollouts:
        return Rollouts.of(self, feedbacks, self.error_sizes, self.threads)

    @cached_property
    def formation(self) -> Starts:
        """Every agent in its place, at evenly spaced times."""
        if self.tracking:
            return formation.held(self.system, self.rollouts(self.feedbacks(None)))
        t = np.linspace(0, self.system.settings.duration, formation.SAMPLES, endpoint=False)
        return formation.beside_leader(self.system, t)

    @cached_property
    def at_rest(self) -> bool:
        """Whether the formation stands still and the plants do not change with time."""
        steady = not any(ca.depends_on(model.rate, model.t) for model in self.models)
        return steady and bool((np.ptp(self.formation.x, axis=-1) <= 1e-9 * self.sizes).all())

    def nearly_linear(self, horizon: float) -> bool:
        """Whether no input is limited, and over the box g varies by under 5% and df/dx by too little to
        move an error by half of the box within `horizon`.
        """

        def steady(local: Local) -> bool:
            sizes = self.sizes[: len(local.f)]
            drift = horizon * np.ptp(local.A, axis=-1) @ sizes / sizes
            return drift.max() < 0.5 and (np.ptp(local.g, axis=-1) <= 0.05 * np.abs(local.g[..., 0])).all()

        unlimited = not any(model.limited for model in self.models)
        return unlimited and all(steady(self.at(i, *self.samples(i))) for i in range(self.agents))

    def samples(self, i: int, count: int = 64) -> tuple[Array, Array]:
        """Times, and states of agent i in its box along the formation's path."""
        at, n = np.linspace(0, len(self.formation) - 1, count).astype(int), self.states(i)
        box = np.random.default_rng(0).uniform(-1, 1, (n, count)) * self.sizes[:n, None]
        return self.formation.t[at], self.formation.x[i, :n][:, at] + box

    def starts(
        self,
        count: int,
        seed: int | tuple[int, int],
        scale: float = 1.0,
        reach: Array | None = None,
        early: float | None = None,
    ) -> Starts:
        """Sobol points: the leader anywhere on its path, and each agent in `scale` times its box.

        `reach`, as (agent, state), replaces the box's half-widths. The share `early` is at time zero.
        """
        from scipy.stats import qmc

        shape = self.system.initial.shape
        with warnings.catch_warnings(action="ignore"):  # About counts that are not powers of two.
            unit = qmc.Sobol(1 + shape[0] * shape[1], rng=np.random.default_rng(seed)).random(count).T
        early = EARLY * self.tracking if early is None else early
        found = self.formation[(np.interp(unit[0], [early, 1], [0, 1]) * len(self.formation)).astype(int)]
        widths = scale * (self.system.spread if reach is None else reach)
        own = np.arange(shape[1]) < np.c_[[self.states(i) for i in range(self.agents)]]
        return replace(
            found, x=found.x + (2 * unit[1:] - 1).reshape(*shape, count) * (own * widths)[..., None]
        )
