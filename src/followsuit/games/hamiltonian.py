"""The HJ residual (22) at given states, which is linear in the critic's weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import casadi as ca
import numpy as np

from followsuit.games.critics.critic import half_gradient
from followsuit.games.critics.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.model import AffineModel
from followsuit.games.regression import Features, ridge_step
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
    """Evaluates (22) for feedbacks of one shape, if it `applies`. Their fallbacks take no part."""

    def __init__(self, game: Game, feedbacks: Sequence[Feedback]) -> None:
        self.game, self.rollouts = game, game.rollouts(feedbacks)
        plain = [replace(feedback, region=None, actor=None) for feedback in feedbacks]
        self.features = {model: _features(model, plain) for model in game.models}

    @staticmethod
    def applies(game: Game, feedbacks: Sequence[Feedback] = ()) -> bool:
        """The paper's game has no feedforward, discount or coupling, and the critic gives the whole input."""
        return not (
            game.tracking
            or game.discount
            or game.system.coupling
            or any(feedback.form.regulated for feedback in feedbacks)
        )

    def equations(self, feedbacks: Sequence[Feedback], points: Starts) -> list[HjEquations]:
        game, t, rollouts = self.game, points.t, self.rollouts.tuned([*map(_unbounded, feedbacks)])
        x, heard, padded = rollouts.signals(points, "x", "heard", "v")
        u, rates, found = [], [], []
        for i, (model, _) in enumerate(game.rows):
            u.append(padded[i, : model.inputs])
            local, in_place = game.at(i, t, points.x[i]), game.at(i, t, points.place[i])
            rates.append(local.f + np.einsum("amk,mk->ak", local.g, u[i]) - in_place.f)
        error_rates = (game.laplacian @ np.reshape(rates, (game.agents, -1))).reshape(x.shape)
        for i, (model, row) in enumerate(game.rows):
            e, features = heard[i, : model.states], self.features[model]
            r = _form(game.cost(i).Q, e) + sum(_form(R, u[j]) for j, R in game.efforts(i).items())
            sigma = features(row, t, x[i], heard[i], error_rates[i])[:, 0]
            size = ((e / game.sizes[:, None] / game.system.graph.degree[i]) ** 2).sum(axis=0)
            theta = features.basis.T @ feedbacks[i].critic.weights
            found.append(HjEquations(e, sigma, r, theta, features, 1 / (size + 0.01)))
        return found


def _features(model: AffineModel, feedbacks: Sequence[Feedback]) -> Features:
    """σ: the slopes of ∇Vᵀ de/dt."""
    return Features(
        model,
        feedbacks,
        feedbacks[model.group.agents[0]].critic.basis(),
        lambda p, heard, rate: 2 * ca.dot(half_gradient(p, model.x, heard, model.states), rate),
        model.states,
    )


def _unbounded(feedback: Feedback) -> Feedback:
    region = feedback.region
    return replace(feedback, region=region and replace(region, half_widths=0 * region.half_widths))


def _form(W: Array, v: Array) -> Array:
    return (v * (W @ v)).sum(axis=0)
