"""The paper's policy iteration: least squares on the HJ residual (22), then policy (25)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.games.critics.feedback import Feedback
from followsuit.games.fixed_point import FixedPointSearch
from followsuit.games.game import Game
from followsuit.games.hamiltonian import Hamiltonian
from followsuit.games.information import Information
from followsuit.games.methods.learning import Learning
from followsuit.games.methods.validation import Candidate
from followsuit.games.starts import Starts

Method = Literal["auto", "costate", "policy-iteration", "exact"]


def uses_iteration(game: Game, method: Method, information: Information) -> bool:
    """V is a function of e alone for an agent that hears only a leader at rest."""
    alone, applies = not game.adjacency.nnz, Hamiltonian.applies(game)
    if method == "policy-iteration" and not (applies and (alone or information in ("own", 0))):
        cause = "Policy iteration takes no feedforward, discount, coupling or other agents' errors."
        raise ScenarioError("controller.method", cause, 'Use "costate".')
    return method == "policy-iteration" or (method == "auto" and applies and alone and game.at_rest)


def policy_iteration(learning: Learning) -> Candidate:
    """From the start, with rules on the errors that its rollouts reach."""
    game = learning.game
    learning.clock.tick("policy iteration")
    first, scale = learning.placement(learning.start.feedbacks).on_errors()
    count = max(1024, 2 ** int(np.ceil(np.log2(8 * len(first[0].critic.weights)))))
    hamiltonian = Hamiltonian(game, first)
    feedbacks, search = _iterate(
        hamiltonian, first, game.starts(count, (learning.seed, 2), reach=scale * game.sizes)
    )
    return learning.validation.add("policy iteration", hamiltonian.rollouts, feedbacks, search, patience=4)


def _iterate(
    hamiltonian: Hamiltonian, feedbacks: Sequence[Feedback], points: Starts
) -> tuple[Sequence[Feedback], FixedPointSearch]:
    """Steps 1 and 2 until the residual stops changing. The search's `costs` are the worst residuals."""
    search, equations = FixedPointSearch(np.zeros(0)), hamiltonian.equations(feedbacks, points)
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
        used[game.rows[i][0].driven] = 1
        free = (each.features.ruled == 0) & ~basis[: used.size][used.ravel() > 0].any(axis=0)
        residual = (each.theta @ each.sigma + each.r) * each.importance
        change = np.linalg.lstsq((each.sigma[free] * each.importance).T, -residual)[0]
        critic = critic.with_weights(critic.weights + basis[:, free] @ change)
        found.append(replace(feedbacks[i], critic=critic))
    return found
