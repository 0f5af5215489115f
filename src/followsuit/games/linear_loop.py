"""A linear closed loop as a game of matrices, from the slopes of its rollouts."""

from typing import NamedTuple

import numpy as np

from followsuit.games.game import Game
from followsuit.games.linear_game import LinearGame
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.slopes import Matrices
from followsuit.parameters import Array


class LoopMatrices(NamedTuple):
    """In the states' distances y from their places. The game's C_i gives what a policy hears."""

    game: LinearGame
    """A discount shifts its A."""
    gains: list[Array]
    """The loop's own feedback, v_i = -K_i y."""


def linear_loop(game: Game, rollouts: Rollouts) -> LoopMatrices:
    agents, found = range(game.agents), dict[int, Matrices]()
    for (members, _), matrices in zip(rollouts.groups, rollouts.linearised(game.formation[:1]), strict=True):
        found |= {i: Matrices(*(part[k] for part in matrices)) for k, i in enumerate(members)}
    sizes = [game.states(i) for i in agents]
    states = known = np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])
    rounds = rollouts.groups[0][1].rounds
    for rows, graph in zip(rounds, game.graphs(len(rounds)), strict=True):
        sent = np.array([found[i].message[rows, : len(known[i])] @ known[i] for i in agents])
        heard = np.tensordot(graph.toarray(), sent, 1)
        known = [np.vstack(pair) for pair in zip(known, heard, strict=True)]
    errors = [found[i].error @ known[i] for i in agents]
    linear = LinearGame(
        A=np.vstack([found[i].drift @ known[i] for i in agents]) - game.discount / 2 * np.eye(sum(sizes)),
        B=[states[i].T @ found[i].g for i in agents],
        C=[found[i].heard @ known[i] for i in agents],
        Q=[errors[i].T @ game.cost(i).Q @ errors[i] for i in agents],
        R=[game.efforts(i) for i in agents],
        starts=np.diag(np.concatenate([game.system.spread[:n] ** 2 / 3 for n in sizes])),
    )
    return LoopMatrices(linear, [-found[i].input @ known[i] for i in agents])
