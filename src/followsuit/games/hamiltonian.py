"""The HJ residual (22) at given states, which is linear in the critic's weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import casadi as ca
import numpy as np

from followsuit.engine.batch import Batch
from followsuit.games.critics.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.model import Model
from followsuit.games.regression import Features, ridge_step
from followsuit.games.rollouts.closed_loop import Control, values
from followsuit.games.starts import Starts
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class HjEquations:
    """σᵀθ + r = 0 for one agent, at many states. The batch is last."""

    e: Array
    sigma: Array
    """(free weight, batch)"""
    r: Array
    theta: Array
    """The critic's free weights."""
    features: Features
    importance: Array
    """1 / (|e|² + 0.01), with e in units of the box, so that small errors count as much as large ones."""

    @property
    def residual(self) -> float:
        """RMS of σᵀθ + r, relative to that of r."""
        size = np.linalg.norm(self.importance * self.r)
        return float(np.linalg.norm(self.importance * (self.theta @ self.sigma + self.r)) / (size or 1))

    def change(self, ridge: float) -> Array:
        """What to add to the critic's weights to solve them by least squares, with a ridge on the rules."""
        rows = self.sigma * self.importance
        G, y = rows @ rows.T, -np.matmul(rows, self.r * self.importance)
        return self.features.basis @ ridge_step(G, y, self.theta, ridge * self.features.ruled, 1e-11)


class Hamiltonian:
    """Evaluates (22) for feedbacks of one shape. Their fallbacks take no part."""

    def __init__(self, game: Game, feedbacks: Sequence[Feedback]) -> None:
        self.game, plain = game, _plain(feedbacks)
        self.hearing = game.hearing(plain[0].hears_neighbours)
        self.inputs, self.features = {}, {}
        for model in game.models:
            control = Control.of(model, plain)
            u = model.limited(control.u)
            self.inputs[model] = Batch(control.arguments, [u, model.f + model.g @ u])
            self.features[model] = _features(model, plain)

    def equations(self, feedbacks: Sequence[Feedback], points: Starts) -> list[HjEquations]:
        game, t, x = self.game, points.t, points.x
        leader, leader_rate = game.leader(points)
        y = x - game.system.offsets[..., None] - leader
        heard = np.concatenate([_times(H, y) for H in self.hearing], axis=1)
        laws = dict(zip(game.models, values(game.models, _plain(feedbacks)), strict=True))

        def evaluate(i: int, model: Model, row: int) -> list[Array]:
            numbers = model.parameters.values[:, [row]], laws[model][:, [row]]
            return self.inputs[model](t, x[i], heard[i], *numbers)

        u, rates = zip(*(evaluate(i, *place) for i, place in enumerate(game.places)), strict=True)
        error_rates, found = _times(game.laplacian, np.array(rates) - leader_rate), []
        for i, (model, row) in enumerate(game.places):
            e, features = heard[i, : game.states], self.features[model]
            r = _form(game.cost(i).Q, e) + sum(_form(R, u[j]) for j, R in game.efforts(i).items())
            sigma = features(row, t, x[i], heard[i], error_rates[i])[:, 0]
            size = ((e / game.sizes[:, None] / game.system.graph.degree[i]) ** 2).sum(axis=0)
            theta = features.basis.T @ feedbacks[i].critic.weights
            found.append(HjEquations(e, sigma, r, theta, features, 1 / (size + 0.01)))
        return found


def _features(model: Model, feedbacks: Sequence[Feedback]) -> Features:
    """σ: the slopes of ∇Vᵀ de/dt."""
    critic = feedbacks[0].critic
    return Features(
        model,
        feedbacks,
        critic.basis(),
        lambda p, heard, rate: 2 * ca.dot(critic.half_gradient(p, model.x, heard), rate),
        model.states,
    )


def _plain(feedbacks: Sequence[Feedback]) -> list[Feedback]:
    return [replace(feedback, region=None, actor=None) for feedback in feedbacks]


def _times(matrix: Array, stack: Array) -> Array:
    return (matrix @ stack.reshape(len(stack), -1)).reshape(stack.shape)


def _form(W: Array, v: Array) -> Array:
    return (v * (W @ v)).sum(axis=0)
