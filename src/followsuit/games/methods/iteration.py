"""The paper's policy iteration: least squares on the HJ residual (22), then policy (25)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import casadi as ca
import numpy as np

from followsuit.engine.batch import Batch
from followsuit.games.critics.feedback import Feedback
from followsuit.games.fixed_point import Search
from followsuit.games.game import Game, Starts
from followsuit.games.methods.regression import Features, ridge_step
from followsuit.games.model import Model
from followsuit.games.rollouts.closed_loop import Control, values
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
        u, rates = zip(
            *(
                self.inputs[model](
                    t, x[i], heard[i], model.parameters.values[:, [row]], laws[model][:, [row]]
                )
                for i, (model, row) in enumerate(game.places)
            ),
            strict=True,
        )
        error_rates, found = _times(game.laplacian, np.array(rates) - leader_rate), []
        for i, (model, row) in enumerate(game.places):
            e, features = heard[i, : game.states], self.features[model]
            r = _form(game.cost(i).Q, e) + sum(_form(R, u[j]) for j, R in game.efforts(i).items())
            sigma = features(row, t, x[i], heard[i], error_rates[i])[:, 0]
            size = ((e / game.sizes[:, None] / game.system.graph.degree[i]) ** 2).sum(axis=0)
            theta = features.basis.T @ feedbacks[i].critic.weights
            found.append(HjEquations(e, sigma, r, theta, features, 1 / (size + 0.01)))
        return found


def iterate(game: Game, feedbacks: Sequence[Feedback], points: Starts) -> tuple[Sequence[Feedback], Search]:
    """Steps 1 and 2 until the residual stops changing. `Search.costs` holds the worst agent's residual."""
    hamiltonian, search = Hamiltonian(game, feedbacks), Search(np.zeros(0))
    equations = hamiltonian.equations(feedbacks, points)
    for _ in range(20):
        changes = [each.change(1e-10) for each in equations]
        improved = [f.with_weights(f.critic.weights + c) for f, c in zip(feedbacks, changes, strict=True)]
        search.costs.append(max(each.residual for each in equations))
        search.step = max(
            float(np.linalg.norm(change @ each.features.basis @ each.sigma) / (np.linalg.norm(each.r) or 1))
            for change, each in zip(changes, equations, strict=True)
        )
        equations = hamiltonian.equations(improved, points)
        if not all(np.abs(each.r).max() < 1e100 for each in equations):
            break
        feedbacks = improved
        if search.step < 1e-5:
            break
    return feedbacks, search


def completed(game: Game, feedbacks: Sequence[Feedback], points: Starts) -> list[Feedback]:
    """The same policy, with the entries of P that it does not use fitted to the HJ residual."""
    found = []
    for i, each in enumerate(Hamiltonian(game, feedbacks).equations(feedbacks, points)):
        critic, basis = feedbacks[i].critic, each.features.basis
        used = np.zeros(critic.P.shape)
        used[game.places[i][0].driven] = 1
        free = (each.features.ruled == 0) & ~basis[: used.size][used.ravel() > 0].any(axis=0)
        residual = (each.theta @ each.sigma + each.r) * each.importance
        change = np.linalg.lstsq((each.sigma[free] * each.importance).T, -residual)[0]
        found.append(
            replace(feedbacks[i], critic=critic.with_weights(critic.weights + basis[:, free] @ change))
        )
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
