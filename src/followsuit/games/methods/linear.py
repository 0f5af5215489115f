"""The exact iteration for linear plants: no rollouts, only Lyapunov equations."""

from collections.abc import Callable, Sequence

import numpy as np

from followsuit.errors import LearningError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.linear_game import TOLERANCE, LinearGame
from followsuit.games.methods.candidates import GAINS, families
from followsuit.games.training import Stage
from followsuit.parameters import Array

MOST_STATES = 80
"""Agents times states. An iteration takes time of order agents⁴, so larger networks use rollouts."""


def linear_game(game: Game, neighbours: bool) -> LinearGame:
    """The network in its tracking errors y, with C_i y = e_i, or e_i above m_i."""
    from scipy.linalg import block_diag

    agents, n = range(game.agents), game.states
    models = [game.at(i, np.zeros(1), np.zeros((n, 1))) for i in agents]
    hearing = np.array([matrix.toarray() for matrix in game.hearing(neighbours)])
    C = [np.kron(hearing[:, i], np.eye(n)) for i in agents]
    return LinearGame(
        A=block_diag(*(model.A[..., 0] for model in models)),
        B=[np.kron(np.eye(game.agents)[:, [i]], models[i].g[..., 0]).astype(float) for i in agents],
        C=C,
        Q=[C[i][:n].T @ game.cost(i).Q @ C[i][:n] for i in agents],
        R=[game.efforts(i) for i in agents],
        starts=np.diag(np.tile(game.system.spread**2 / 3, game.agents)),
    )


def learn_exactly(
    game: Game, neighbours: bool, start: Sequence[Critic] | None, tick: Callable[[], None]
) -> tuple[list[Feedback], Stage]:
    """Gains u_i = -K_i e_i at which each agent's mean cost over the box is stationary in its own gain."""
    linear, n = linear_game(game, neighbours), game.states
    maps = [game.scale(i) @ B[i * n : (i + 1) * n].T for i, B in enumerate(linear.B)]

    def wide(P: Array) -> Array:
        return Critic.quadratic(P).widened().P if neighbours else P

    def gains(matrices: Sequence[Array]) -> list[Array]:
        return [D @ wide(P) for D, P in zip(maps, matrices, strict=True)]

    riccati = families(game)
    multiples = [[gain * P for P in family] for family in riccati for gain in GAINS]
    tried = [[critic.P for critic in start]] if start else multiples
    costs = [linear.costs(gains(matrices)).sum() for matrices in tried]
    if np.isinf(min(costs)):
        fix = "Pin more agents, or give another controller.start."
        if start:
            raise LearningError(f"The given start does not stabilise the network. {fix}")
        raise LearningError(f"No multiple of the Riccati gains stabilises the network. {fix}")
    K, search = linear.equilibrium(gains(tried[int(np.argmin(costs))]), tick)
    if search.step > TOLERANCE:
        raise LearningError(
            f"No equilibrium of local gains was found: they still move by {search.step:.1e} a step. The game "
            'may have none. Pin more agents, or set controller.method = "costate", which needs none.'
        )
    feedbacks = [
        Feedback(game.scale(i), _critic(Critic.quadratic(wide(P)), D, gain))
        for i, (P, D, gain) in enumerate(zip(riccati[0], maps, K, strict=True))
    ]
    cost = float(linear.costs(K).sum())
    return feedbacks, Stage(name="exact", curve=search.costs, step=search.step, cost=cost, settled=1)


def _critic(near: Critic, D: Array, K: Array) -> Critic:
    """The critic nearest to `near` for which D P = K. It is symmetric if it can be."""
    basis = near.basis(range(len(near.P)) if len(D) > 1 else ())
    change = np.linalg.lstsq(np.kron(D, np.eye(K.shape[1])) @ basis, (K - D @ near.P).ravel())[0]
    return near.with_weights(near.weights + basis @ change)
