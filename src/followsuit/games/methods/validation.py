"""Validates policies on starts that they were not trained on, and keeps the cheapest that passes."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from followsuit.games.critics.feedback import Feedback
from followsuit.games.fixed_point import FixedPointSearch
from followsuit.games.game import Game
from followsuit.games.rollouts.pacing import MOST_STEPS, SETTLED, explore, settling_time, stable_step
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.games.training import Stage

STARTS = 256
MARGIN = 1.25
"""The validation box, in units of the scenario's."""
TIE = 1.001
"""A later stage wins unless it costs this much more."""


@dataclass(frozen=True, eq=False)
class Candidate:
    feedbacks: Sequence[Feedback]
    stage: Stage
    rollouts: Rollouts | None = None
    """The code that validated it."""

    @property
    def passed(self) -> bool:
        return self.stage.cost is not None and self.stage.settled >= SETTLED

    @property
    def cost(self) -> float:
        return np.inf if self.stage.cost is None else self.stage.cost


@dataclass(eq=False)
class Validation:
    """A policy passes if no start diverges and 95% have settled by the deadline."""

    game: Game
    starts: Starts
    margin: float
    """The box that they fill, in units of the scenario's."""
    horizon: float
    """How long the starting policy takes to settle."""
    tried: list[Candidate] = field(default_factory=list)

    @classmethod
    def begin(
        cls, game: Game, rollouts: Rollouts, candidates: Sequence[Sequence[Feedback]], name: str
    ) -> Self:
        """Opens with the first of the candidates that settles: in the wider box if any does."""
        for margin, feedbacks in itertools.product((MARGIN, 1.0), candidates):
            starts = _starts(game, margin)
            outcome = explore(rollouts.tuned(feedbacks), starts, 32_000 if len(candidates) == 1 else 12_000)
            if np.isfinite(outcome.total + settling_time(outcome)):
                validation = cls(game, starts, margin, settling_time(outcome))
                break
        else:
            feedbacks, validation = candidates[0], cls(game, starts, margin, game.system.settings.duration)
        validation.add(name, rollouts, feedbacks)
        return validation

    @property
    def deadline(self) -> float:
        """Half as long again as the start takes, but within the scenario's duration if the start is.

        A long scenario allows more: half of its duration, up to three times what the start takes.
        """
        duration = self.game.system.settings.duration
        if self.horizon < duration < 1.5 * self.horizon:
            return duration
        return max(1.5 * self.horizon, min(duration / 2, 3 * self.horizon))

    def judge(
        self, name: str, rollouts: Rollouts, feedbacks: Sequence[Feedback], patience: float = 1.0
    ) -> Candidate:
        """`patience` stretches the deadline, for a method that cannot be asked to hurry."""
        deadline, rollouts = patience * self.deadline, rollouts.tuned(feedbacks)
        horizon = 1.25 * deadline  # The extra quarter shows that the errors stay in the band.
        # Shorter steps than those that found the horizon, so that RK4's own damping cannot pass for settling.
        step = min(0.75 * stable_step(rollouts, self.starts[:32]), horizon / 200)
        outcome = rollouts.outcome(self.starts, TimeGrid.over(horizon, max(step, horizon / MOST_STEPS / 8)))
        stage = Stage(
            name=name,
            cost=None if outcome.diverged.any() else outcome.total,
            settled=float((outcome.settling_time <= deadline).mean()),
            deadline=deadline,
            diverged=float(outcome.diverged.mean()),
        )
        return Candidate(feedbacks, stage, rollouts)

    def add(
        self,
        name: str,
        rollouts: Rollouts,
        feedbacks: Sequence[Feedback],
        search: FixedPointSearch | None = None,
        patience: float = 1.0,
    ) -> Candidate:
        found = self.judge(name, rollouts, feedbacks, patience)
        if search:
            learned = {"curve": search.costs, "step": search.step if np.isfinite(search.step) else None}
            found = replace(found, stage=found.stage.model_copy(update=learned))
        self.tried.append(found)
        return found

    def quick_cost(self, rollouts: Rollouts) -> float:
        """The summed cost on a few of the starts, which is infinite if any diverges."""
        few = self.starts[:32]
        return rollouts.outcome(few, TimeGrid.over(self.horizon, stable_step(rollouts, few))).total

    def ranked(self) -> list[Candidate]:
        """Those that passed, the best first."""
        passed = [candidate for candidate in reversed(self.tried) if candidate.passed]
        return cheapest_first(passed, lambda candidate: candidate.cost)


def cheapest_first(candidates: Sequence[Candidate], cost: Callable[[Candidate], float]) -> list[Candidate]:
    """Those within a `TIE` of the cheapest keep their order."""
    least = min(map(cost, candidates), default=0)
    return sorted(candidates, key=lambda candidate: max(cost(candidate), TIE * least))


def _starts(game: Game, margin: float) -> Starts:
    """Under a feedforward the box may not hold the scenario's own start, so that is the first."""
    starts = game.starts(STARTS, (game.system.settings.seed, 1), margin)
    if not game.tracking:
        return starts
    return replace(game.formation[:1], x=game.system.initial[..., None]).then(starts[1:])
