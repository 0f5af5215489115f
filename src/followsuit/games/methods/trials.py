"""Validates policies on starts that they were not trained on, and keeps the cheapest that passes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from followsuit.errors import LearningError
from followsuit.games.critics.feedback import Feedback
from followsuit.games.fixed_point import Search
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
class Trial:
    feedbacks: Sequence[Feedback]
    stage: Stage

    @property
    def passed(self) -> bool:
        return self.stage.cost is not None and self.stage.settled >= SETTLED

    @property
    def cost(self) -> float:
        return np.inf if self.stage.cost is None else self.stage.cost


@dataclass(eq=False)
class Trials:
    """A policy passes if no start diverges and 95% have settled by the deadline."""

    game: Game
    starts: Starts
    margin: float
    """The box that they fill, in units of the scenario's."""
    horizon: float
    """How long the starting policy takes to settle."""
    notes: list[str] = field(default_factory=list)
    tried: list[Trial] = field(default_factory=list)

    @classmethod
    def begin(cls, rollouts: Rollouts, candidates: Sequence[Sequence[Feedback]], seed: int) -> Self:
        """Trials that open with the first candidate that settles: in the wider box if any does."""
        game, duration = rollouts.game, rollouts.game.system.settings.duration
        for margin, feedbacks in itertools.product((MARGIN, 1.0), candidates):
            starts = game.starts(STARTS, (seed, 1), margin)
            outcome = explore(rollouts.tuned(feedbacks), starts, 32_000 if len(candidates) == 1 else 12_000)
            if np.isfinite(outcome.total + settling_time(outcome)):
                trials = cls(game, starts, margin, settling_time(outcome))
                break
        else:
            feedbacks, trials = candidates[0], cls(game, starts, margin, duration)
        if margin < MARGIN:
            trials.notes.append("It was validated in the box of starts only: a wider box did not settle.")
        trials.add("start", rollouts.tuned(feedbacks), feedbacks)
        return trials

    @property
    def deadline(self) -> float:
        """Half as long again as the start takes, but within the scenario's duration if the start is.

        A long scenario allows more: half of its duration, up to three times what the start takes.
        """
        duration = self.game.system.settings.duration
        if self.horizon < duration < 1.5 * self.horizon:
            return duration
        return max(1.5 * self.horizon, min(duration / 2, 3 * self.horizon))

    def add(
        self,
        name: str,
        rollouts: Rollouts,
        feedbacks: Sequence[Feedback],
        search: Search | None = None,
        patience: float = 1.0,
    ) -> Trial:
        """`patience` stretches the deadline, for a method that cannot be asked to hurry."""
        deadline = patience * self.deadline
        horizon = 1.25 * deadline  # The extra quarter shows that the errors stay in the band.
        # Shorter steps than those that found the horizon, so that RK4's own damping cannot pass for settling.
        step = min(0.75 * stable_step(rollouts, self.starts[:32]), horizon / 200)
        grid = TimeGrid.over(horizon, max(step, horizon / MOST_STEPS / 8))
        outcome = rollouts.outcome(self.starts, grid)
        stage = Stage(
            name=name,
            curve=search.costs if search else [],
            step=search.step if search and np.isfinite(search.step) else None,
            cost=None if outcome.diverged.any() else outcome.total,
            settled=float((outcome.settling_time <= deadline).mean()),
            deadline=deadline,
            diverged=float(outcome.diverged.mean()),
        )
        self.tried.append(Trial(feedbacks, stage))
        return self.tried[-1]

    def quick_cost(self, rollouts: Rollouts) -> float:
        """The summed cost on a few of the starts, which is infinite if any diverges."""
        few = self.starts[:32]
        return rollouts.outcome(few, TimeGrid.over(self.horizon, stable_step(rollouts, few))).total

    def best(self, *, plain: bool = False) -> Trial | None:
        """The cheapest that passed. With `plain`, among those without rules."""
        passed = [t for t in self.tried if t.passed and not (plain and t.feedbacks[0].acting.has_rules)]
        least = min((trial.cost for trial in passed), default=0)
        return next((trial for trial in reversed(passed) if trial.cost <= TIE * least), None)

    def winner(self) -> Trial:
        if best := self.best():
            return best
        nearest = max((trial.stage for trial in self.tried), key=lambda s: (-s.diverged, s.settled))
        raise LearningError(
            f"No policy passed validation, in which {SETTLED:.0%} of the starts must settle and none may "
            f"diverge. The stage '{nearest.name}' came nearest. {nearest.verdict()} Make agents.spread "
            "smaller, pin more agents, or give a controller.start that works."
        )
