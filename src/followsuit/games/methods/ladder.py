"""The stages of the costate fit, each validated before the next builds on it."""

from functools import partial

import numpy as np

from followsuit.games.fixed_point import FAR
from followsuit.games.methods.costate import CostateFit
from followsuit.games.methods.course import STARTS, Course
from followsuit.games.methods.trials import Trial
from followsuit.games.rollouts.rollout import Rollouts

EMPHASES = (1.0, 6.0, 9.0, 12.0)
"""How much more late errors count in training (see `TimeGrid`). Without that, selfish agents on a cycle
leave a slow common mode to each other."""
RIDGES = (0.1, 0.01, 0.001)
ITERATIONS = 15
HARD_STARTS = 4
WORTHWHILE = 0.99
HOPELESS = 0.25
"""Two stages of rules in a row that settle less than this share of the starts end the climb."""


class Ladder:
    """Fits the start's own weights, then adds rules on the agent's state, with less and less ridge."""

    def __init__(self, course: Course) -> None:
        self.course, self.game, self.trials = course, course.game, course.trials
        # Many starts guard against rare ones that escape, which a nearly linear plant does not have.
        self.most_starts = STARTS // 4 if course.nearly_linear else STARTS

    def climb(self) -> None:
        """Adds each stage's candidate to the course's trials."""
        rungs = self._raise_emphasis()
        if not self.game.linear:
            self._fit_rules(rungs)

    def _raise_emphasis(self) -> list[tuple[float, Trial]]:
        """Climbs until the policy passes and, unless the plant is linear, its cost no longer falls."""
        start = self.course.start
        fit, rungs = CostateFit(self.course.rollouts, start.feedbacks), [(0.0, start)]
        for emphasis in EMPHASES:
            before = rungs[-1][1]
            trial = self._fit(f"emphasis {emphasis:g}", fit, before, start, emphasis, RIDGES[1], STARTS // 2)
            rungs.append((emphasis, trial))
            levelled = len(rungs) > 2 and trial.cost > WORTHWHILE * before.cost
            if trial.passed and (self.game.linear or levelled):
                break
        return rungs[1:]

    def _fit_rules(self, rungs: list[tuple[float, Trial]]) -> None:
        # Rules tend to settle sooner, so they may do with one rung less. But a fit that stopped short of
        # its equilibrium does not show that its emphasis is enough.
        least, plain = min(rungs[-2:], key=lambda rung: rung[1].cost)
        emphasis = rungs[-1][0] if (plain.stage.step or 1) > FAR else least
        trial = safe = Trial(self.course.with_state_rules(plain.feedbacks), plain.stage)
        fit = CostateFit(Rollouts.of(self.game, safe.feedbacks, self.course.threads), safe.feedbacks)
        for attempt, ridge in enumerate((*RIDGES, RIDGES[1])):
            before, ridge = trial, ridge if trial.passed else max(ridge, RIDGES[1])
            trial = self._fit(f"rules, ridge {ridge:g}", fit, before, safe, emphasis, ridge, STARTS)
            levelled = before.passed and trial.cost > WORTHWHILE * before.cost
            # Rules that change nothing at the first attempt show a plant that is all but linear.
            levelled = levelled and (attempt > 0 or abs(trial.cost - before.cost) < 0.005 * before.cost)
            hopeless = attempt > 0 and max(trial.stage.settled, before.stage.settled) < HOPELESS
            if levelled or hopeless or (attempt >= 2 and (trial.passed or before.passed)):
                break
            # Emphasis widens the Nash gap, so it rises by no more than the shortfall asks for.
            if not trial.passed:
                emphasis += min(0.5 + 5 * (1 - trial.stage.settled), 3)
            elif attempt == 0:
                emphasis = (least + emphasis) / 2

    def _fit(
        self, name: str, fit: CostateFit, near: Trial, safe: Trial, emphasis: float, ridge: float, count: int
    ) -> Trial:
        """A fit that diverges in validation is made again from `safe`, with starts like those it lost."""
        course = self.course
        # A linear loop that decays at all will settle, so it need not be hurried from its equilibrium.
        patience = 10 if self.game.linear else 1

        def attempt(name: str, first: Trial) -> Trial:
            course.grid = course.grid_for(fit.rollouts.tuned(first.feedbacks), emphasis)
            starts, tick = course.starts[: min(count, self.most_starts)], partial(course.tick, name)
            feedbacks, search = fit.solve(first.feedbacks, starts, course.grid, ridge, ITERATIONS, tick)
            if not search.moved:
                return first
            return self.trials.add(name, fit.rollouts.tuned(feedbacks), feedbacks, search, patience)

        trial = attempt(name, safe if near.stage.diverged else near)
        if trial.stage.diverged and self._add_hard_starts(fit.rollouts, trial, safe):
            return attempt(f"{name}, harder", safe)
        return trial

    def _add_hard_starts(self, rollouts: Rollouts, failed: Trial, safe: Trial) -> bool:
        """Puts first among the training starts a few from which `failed` diverges and `safe` does not."""
        course, grid = self.course, self.course.grid.halved()
        seed = course.seed, 5 + len(self.trials.tried)
        pool = self.game.starts(2 * STARTS, seed, 1.1 * self.trials.margin)
        lost, beyond = (rollouts.tuned(t.feedbacks).outcome(pool, grid).diverged for t in (failed, safe))
        hard = np.flatnonzero(lost & ~beyond)[:HARD_STARTS]
        course.starts = pool[hard].then(course.starts)
        return len(hard) > 0
