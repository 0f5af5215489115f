"""Finds a policy to start from: one under which the network settles, at a finite cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from followsuit.errors import LearningError
from followsuit.games.critics.critic import Critic
from followsuit.games.game import Game
from followsuit.games.methods.candidates import GAINS, families, feedbacks_of
from followsuit.games.rollouts.pacing import explore, settling_time
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.starts import Starts

NEARLY_CHEAPEST, AFFORDABLE = 1.1, 1.5
SLOWEST = 10
"""A start sets the horizon, so it may take at most this many times the duration, or the quickest's time."""


@dataclass(frozen=True, eq=False)
class _Tried:
    critics: list[Critic]
    cost: float
    settling_time: float


def admissible(game: Game, starts: Starts, threads: int, tick: Callable[[], None]) -> list[Sequence[Critic]]:
    """Multiples of the Riccati critics under which these starts settle, the most promising first.

    That is the quickest of the nearly cheapest. One that settles within the scenario's duration comes
    before them, if it is affordable. If none settles, they are those that at least do not diverge, since
    learning may still succeed from there.
    """
    riccati = families(game)
    rollouts = Rollouts.of(game, feedbacks_of(game, [*map(Critic.quadratic, riccati[0])]), threads)
    settling: list[_Tried] = []
    bounded: list[_Tried] = []
    for family in riccati:
        last = np.inf
        for gain in (0, *GAINS) if family is riccati[0] else GAINS:
            tick()
            critics = [Critic.quadratic(gain * P) for P in family]
            outcome = explore(rollouts.tuned(feedbacks_of(game, critics)), starts)
            tried = _Tried(critics, outcome.total, settling_time(outcome))
            if np.isfinite(tried.cost):
                (settling if np.isfinite(tried.settling_time) else bounded).append(tried)
            if tried.cost > last:
                break
            last = tried.cost if np.isfinite(tried.settling_time) else last
    if not settling + bounded:
        raise LearningError(
            "No admissible start was found: the network diverged under every multiple of the Riccati gains. "
            "Make agents.spread smaller, pin more agents, or give a controller.start that works."
        )
    duration = game.system.settings.duration
    longest = SLOWEST * max(duration, min((tried.settling_time for tried in settling), default=0))
    settling = [tried for tried in settling if tried.settling_time <= longest]
    least, soon = min((tried.cost for tried in settling), default=0), duration / 1.25

    def rank(tried: _Tried) -> tuple[bool, float, float]:
        timely = tried.settling_time <= soon and tried.cost <= AFFORDABLE * least
        return not timely, max(tried.cost, NEARLY_CHEAPEST * least), tried.settling_time

    return [tried.critics for tried in sorted(settling or bounded, key=rank)]
