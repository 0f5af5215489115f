"""The quantities in the paper's theorems, evaluated on samples of the box of starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.hamiltonian import Hamiltonian, HjEquations
from followsuit.games.starts import Starts
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class Bounds:
    """Theorem 3, for each agent. A bound is infinite where the learning rate is outside Remark 9's range."""

    weights: Array
    """(31), on |θ̂ - θ|"""
    error: Array
    """(32), on |e_i|"""
    input: Array
    """(33), on |û - u|"""
    weight_error: Array
    """|θ̂ - θ| as it is."""
    learning_rate: Array
    """The a_i that they are for."""


def weight_ratios(game: Game) -> Array:
    """Theorem 2 wants each agent's largest σ_max(R_jj⁻¹ R_ij) to be small."""
    ratios = [
        [np.linalg.norm(np.linalg.solve(game.cost(j).R, R), 2) for j, R in game.efforts(i).items() if j != i]
        for i in range(game.agents)
    ]
    return np.array([max(each, default=0.0) for each in ratios])


def excitation(equations: HjEquations) -> tuple[float, float]:
    """q, the least eigenvalue of the mean σσᵀ, and the largest |σ|². At any one state, q would be zero."""
    sigma = equations.sigma
    least = np.linalg.svd(sigma, compute_uv=False)[-1] ** 2 / sigma.shape[1]
    return float(least), float((sigma**2).sum(axis=0).max())


def rate_limit(equations: HjEquations) -> float:
    """2 q / |σ|², the top of Remark 9's range for the learning rate. It is never over 2."""
    least, most = excitation(equations)
    return 2 * least / (most or 1)


def bounds(
    game: Game,
    feedbacks: Sequence[Feedback],
    ideal: Sequence[Critic],
    points: Starts,
    learning_rate: float | None,
) -> Bounds:
    """Γ_i is twice the least that the proof allows, and a_i is mid-range unless the law has its own.

    The ideal critics are taken to be exact, so the gradient's approximation error in (33) is zero.
    """
    critics = [feedback.critic for feedback in feedbacks]
    learned = np.array([critic.weights for critic in critics])
    true = np.array([_weights_in(critic, wanted) for critic, wanted in zip(critics, ideal, strict=True)])
    best = [
        replace(f, actor=None, region=None).with_weights(weights)
        for f, weights in zip(feedbacks, true, strict=True)
    ]
    models = [game.at(i, points.t, points.x[i]) for i in range(game.agents)]
    in_place = [game.at(i, points.t, points.place[i]) for i in range(game.agents)]
    drift = np.array([((a.f - b.f) ** 2).sum(axis=0) for a, b in zip(models, in_place, strict=True)])
    beta = [np.linalg.norm(model.g, 2, axis=(0, 1)).max() for model in models]
    found = []
    for i, equations in enumerate(Hamiltonian(game, best).equations(best, points)):
        row, efforts = game.laplacian[[i]].toarray()[0], game.efforts(i)
        q, most = excitation(equations)
        a = np.float64(learning_rate or q / most)
        least_Q = np.linalg.eigvalsh(game.cost(i).Q)[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            residual = equations.theta @ equations.sigma + equations.r
            size = (row**2 @ drift).max() + (residual**2).max() / (2 * a)
            floors = [(row[j] * beta[j]) ** 2 / (2 * np.linalg.eigvalsh(R)[0]) for j, R in efforts.items()]
            gamma = 2 * max(len(efforts) / least_Q, *floors)
            weights = np.sqrt(size / max(q - a / 2 * most, 0.0))
            error = np.sqrt(size / (2 * gamma * least_Q - 2 * len(efforts))) if np.isfinite(gamma) else np.inf
        reach = np.linalg.norm(np.einsum("lm,amk->lak", game.scale(i), models[i].g), 2, axis=(0, 1)).max()
        distance = np.linalg.norm(learned[i] - true[i])
        error = error if np.isfinite(weights) else np.inf
        found.append([weights, error, reach * weights / np.sqrt(2), distance, a])
    return Bounds(*np.array(found, dtype=float).T)


def _weights_in(critic: Critic, ideal: Critic) -> Array:
    """The ideal weights in the critic's own basis. A quadratic one gives all rules zero weight."""
    if ideal.P.shape == critic.P.shape and not (critic.printed and ideal.P.any()):
        if not ideal.has_rules:
            return np.pad(ideal.weights, (0, len(critic.weights) - ideal.P.size))
        mine, theirs = critic.parameters(), ideal.parameters()
        if mine.keys() == theirs.keys() and all(
            np.array_equal(mine[k], theirs[k]) for k in mine if k != "weights"
        ):
            return ideal.weights
    fix = "Give a matrix P of V = e'Pe for a critic with a quadratic term, or a critic with the same rules."
    raise ScenarioError("ideal", "These weights are not of the critic's form.", fix)
