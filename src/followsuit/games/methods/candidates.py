"""Quadratic critics to start from, made from each agent's own Riccati equation."""

import numpy as np

from followsuit.games.game import Game
from followsuit.laws.riccati import care, check_stabilisable
from followsuit.parameters import Array

GAINS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256)
"""The multiples of a family that are tried."""


def families(game: Game) -> list[list[Array]]:
    """Sets of one P per agent.

    The first is CARE(A, (l_ii + b_i) g, Q, R), linearised in the middle of the leader's path. The others
    average the model over the box, and give all agents equal authority. For like linear agents a large
    enough multiple of those is stabilising on any graph. The last has a hundred times the state weight.
    """
    own, averages = [], []
    for i, degree in enumerate(game.system.graph.degree):
        cost, states = game.cost(i), game.rows[i][0].group.plant.states
        t, x = game.samples(i)
        middle = game.at(i, t[:1], game.formation.x[i].mean(axis=1, keepdims=True))
        A, B = np.nan_to_num(middle.A[..., 0]), np.nan_to_num(middle.g[..., 0])
        if game.at_rest and not game.tracking:
            check_stabilisable(A, B, states, "plant", margin=-1e-9 if game.linear else 1e-9)
        box, C = game.at(i, t, x), np.nan_to_num(middle.C[..., 0])
        Q = C.T @ cost.Q @ C
        authority = np.einsum("amk,mn,bnk->ab", box.g, np.linalg.inv(cost.R), box.g) / len(t)
        averages.append((np.nan_to_num(box.A).mean(axis=-1), authority, Q))
        own.append(_root(A, degree**2 * B @ np.linalg.solve(cost.R, B.T), Q))
    traces = np.array([np.trace(S) for _, S, _ in averages])
    boosts = np.divide(traces.mean(), traces, out=np.zeros_like(traces), where=traces > 0)
    even = [
        [
            _root(A, boost * S, weight * (Q + 1e-3 * (Q.max() or 1) * np.eye(len(Q)))) * boost / degree**2
            for (A, S, Q), boost, degree in zip(averages, boosts, game.system.graph.degree, strict=True)
        ]
        for weight in (1, 100)
    ]
    return [own, *even]


def _root(A: Array, S: Array, Q: Array) -> Array:
    """The stabilising root of AᵀP + PA - PSP + Q = 0. If there is none, Q serves as a guess."""
    values, vectors = np.linalg.eigh(S)
    try:
        return care(A, vectors * np.sqrt(values.clip(0)), Q, np.eye(len(A)))
    except np.linalg.LinAlgError:
        return Q
