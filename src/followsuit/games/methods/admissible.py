"""Finds a policy to start from: one under which the network settles, at a finite cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from followsuit.errors import LearningError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.methods.candidates import GAINS, families
from followsuit.games.rollouts.pacing import explore, settling_time
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.starts import Starts

NEARLY_CHEAPEST, AFFORDABLE = 1.1, 1.5
SLOWEST = 10
"""A start sets the horizon, so it may take at most this many times the duration, or the quickest's time."""


@dataclass(frozen=True, eq=False)
class _Tried:
    feedbacks: Sequence[Feedback]
    cost: float
    settling_time: float


def admissible(
    game: Game,
    rollouts: Rollouts,
    feedbacks_of: Callable[[Sequence[Critic]], Sequence[Feedback]],
    starts: Starts,
    tick: Callable[[], None],
) -> list[Sequence[Feedback]]:
    """Multiples of the Riccati critics under which these starts settle, the most promising first.

    That is the quickest of the nearly cheapest. One that settles within the scenario's duration comes
    before them, if it is affordable. If none settles, they are those that at least do not diverge, since
    learning may still succeed from there. Under a feedforward they are added to `lqr`, unless that settles.
    """
    riccati = families(game)
    settling: list[_Tried] = []
    bounded: list[_Tried] = []
    for family in riccati:
        last = np.inf
        for gain in (0, *GAINS) if family is riccati[0] else GAINS:
            tick()
            feedbacks = feedbacks_of([Critic.quadratic(gain * P) for P in family])
            outcome = explore(rollouts.tuned(feedbacks), starts)
            tried = _Tried(feedbacks, outcome.total, settling_time(outcome))
            if np.isfinite(tried.cost):
                (settling if np.isfinite(tried.settling_time) else bounded).append(tried)
            if game.tracking and not gain and settling:
                return [feedbacks]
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

    return [tried.feedbacks for tried in sorted(settling or bounded, key=rank)]
