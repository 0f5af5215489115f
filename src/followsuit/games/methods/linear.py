"""The exact iteration for linear plants: no rollouts, only Lyapunov equations."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from followsuit.errors import LearningError, ScenarioError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.information import Information
from followsuit.games.linear_game import TOLERANCE, LinearGame
from followsuit.games.linear_loop import linear_loop
from followsuit.games.methods.candidates import GAINS, families
from followsuit.games.methods.choice import choose, failure
from followsuit.games.methods.validation import Candidate
from followsuit.games.training import Budget, Stage, Training
from followsuit.parameters import Array

MOST_STATES = 80
"""Agents times states. An iteration takes time of order agents⁴, so larger networks use rollouts."""
TIME_CONSTANTS = 8
"""Of the slowest pole, after which a simulation must have settled."""


def learn_exactly(
    game: Game, information: Information, start: Sequence[Critic] | None, clock: Budget, rival: bool
) -> tuple[Candidate, Training]:
    """Gains on what each agent hears, at which its mean cost over the box is stationary in its own gain.

    With a `rival`, `lqr` is chosen instead if it costs less.
    """
    riccati, regulated = families(game), game.feedbacks(None, information, regulated=True)
    try:
        linear, whole = linear_loop(game, game.rollouts(regulated))
        base = [K @ np.linalg.pinv(C) for K, C in zip(whole, linear.C, strict=True)]
    except ScenarioError:  # The plant has no such regulator.
        linear, base = linear_loop(game, game.rollouts(game.feedbacks(None, information))).game, []
    blank = game.feedbacks(None if game.tracking else [*map(Critic.quadratic, riccati[0])], information)
    maps = [game.scale(i) @ game.at(i, *game.samples(i, 1)).g[..., 0].T for i in range(game.agents)]
    fixed = base if game.tracking else [np.zeros(())] * game.agents

    def gains(critics: Sequence[Critic]) -> list[Array]:
        found = zip(fixed, maps, critics, linear.C, strict=True)
        return [K + D @ critic.widened(len(C)).P for K, D, critic, C in found]

    def candidate(name: str, feedbacks: Sequence[Feedback], K: Sequence[Array], **learned: Any) -> Candidate:
        stable = (rate := _decay(linear, K) - game.discount / 2) > 0
        cost = float(linear.costs(K).sum()) if stable else None
        found = Candidate(
            feedbacks, Stage(name=name, cost=cost, settled=stable, diverged=not stable, **learned)
        )
        deadlines[found] = TIME_CONSTANTS / max(rate, 1e-300)
        return found

    multiples = [[Critic.quadratic(gain * P) for P in family] for family in riccati for gain in GAINS]
    tried, deadlines = [gains(start)] if start else [*map(gains, multiples)], dict[Candidate, float]()
    tried += [base] if game.tracking and not start else []
    costs = [linear.costs(K).sum() for K in tried]
    if np.isinf(min(costs)):
        fix = "Pin more agents, or give another controller.start."
        if start:
            raise LearningError(f"The given start does not stabilise the network. {fix}")
        raise LearningError(f"No multiple of the Riccati gains stabilises the network. {fix}")
    K, search = linear.equilibrium(tried[int(np.argmin(costs))], partial(clock.go_on, "exact iteration"))
    if search.step > TOLERANCE and not clock.over:
        raise LearningError(
            f"No equilibrium of local gains was found: they still move by {search.step:.1e} a step. The game "
            'may have none. Pin more agents, or set controller.method = "costate", which needs none.'
        )
    parts = zip(blank, maps, K, fixed, strict=True)
    feedbacks = [
        replace(f, critic=_critic(f.critic, D, gain - own), region=None) for f, D, gain, own in parts
    ]
    exact = candidate("exact", feedbacks, K, curve=search.costs, step=search.step)
    if not exact.passed:
        raise LearningError("The discounted equilibrium is unstable. Lower controller.discount.")
    lqr = candidate("lqr", regulated, base) if base else None
    # Where lqr is the equilibrium, rounding must not decide.
    cheaper = lqr is not None and lqr.cost < (1 - 1e-6) * exact.cost
    chosen, simulations, notes = choose(
        game, [exact], lqr if rival and (cheaper or game.given.sample_time) else None, deadlines.__getitem__
    )
    stages = [each.stage for each in (exact, lqr) if each]
    if not chosen:
        raise failure(stages, simulations)
    if chosen is lqr:
        notes.append('To have the equilibrium all the same, set controller.method = "exact".')
    elif cheaper:
        notes.append("The agents together pay more at this equilibrium than under lqr.")
    return chosen, Training(
        method="exact iteration",
        seed=game.system.settings.seed,
        seconds=clock.seconds,
        stages=[*stages, *simulations],
        chosen=int(chosen is lqr),
        discount=game.discount,
        feedforward=game.tracking,
        notes=[*notes, *clock.notes],
    )


def _decay(linear: LinearGame, K: Sequence[Array]) -> float:
    closed = linear.closed(K)
    return float(-np.linalg.eigvals(closed).real.max() - 1e-9 * np.abs(closed).max())


def _critic(near: Critic, D: Array, K: Array) -> Critic:
    """The critic nearest to `near` for which D P = K. It is symmetric if it can be."""
    basis = near.basis(range(len(near.P)) if len(D) > 1 else ()).toarray()
    change = np.linalg.lstsq(np.kron(D, np.eye(K.shape[1])) @ basis, (K - D @ near.P).ravel())[0]
    return near.with_weights(near.weights + basis @ change)
