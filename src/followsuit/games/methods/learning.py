"""What all learning from rollouts shares: the training starts, a validated start, and the final choice."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from followsuit.errors import LearningError, ScenarioError
from followsuit.games import refusals
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.fixed_point import FAR
from followsuit.games.game import Game
from followsuit.games.information import Information
from followsuit.games.methods.admissible import admissible
from followsuit.games.methods.choice import choose, failure
from followsuit.games.methods.finalists import finalists
from followsuit.games.methods.placement import Placement
from followsuit.games.methods.validation import MARGIN, Candidate, Validation
from followsuit.games.rollouts.pacing import accurate_grid
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.training import Budget, Training

STARTS = 256
WITHOUT_LIMITS, SUMMED = "learned without limits", "summed cost"
"""Names of stages."""


class Learning:
    """Finds and validates a start, unless it is `given` critics or the `first` feedbacks.

    A method then adds its candidates to `validation`.
    """

    def __init__(
        self,
        game: Game,
        given: Sequence[Critic] | None,
        information: Information,
        actors: bool,
        clock: Budget,
        first: Sequence[Feedback] | None = None,
    ) -> None:
        self.game, self.information, self.clock, self.seed = (
            game,
            information,
            clock,
            game.system.settings.seed,
        )
        for i in range(game.agents):
            refusals.check_finite(game.at(i, *game.samples(i)))
        self.starts, shaped = game.starts(STARTS, (self.seed, 0)), first or self._feedbacks(given, actors)
        self.rollouts = game.rollouts(shaped)
        if game.system.coupling:
            refusals.check_coupling(
                *(self.rollouts.signals(at, "terms")[0] for at in (game.formation, self.starts))
            )
        candidates = [shaped] if given or first else self._admissible(self.rollouts, actors)
        self.validation = Validation.begin(
            game, self.rollouts, candidates[:3], WITHOUT_LIMITS if first else "start"
        )
        self.start = self.validation.tried[0]
        self.nearly_linear = game.nearly_linear(self.validation.horizon)
        if given and not self.start.passed:
            raise LearningError(
                f"The given start is not admissible. {self.start.stage.verdict()} "
                "Give another controller.start, or none."
            )
        self.grid = self.grid_for(self.rollouts.tuned(self.start.feedbacks), 0)
        if given and given[0].has_rules and not actors:
            with contextlib.suppress(LearningError):  # The given start may be the only one that works.
                plain = game.rollouts(self._feedbacks(None, False))
                self.validation.add("fallback", plain, self._admissible(plain, False)[0], patience=4)

    def grid_for(self, rollouts: Rollouts, emphasis: float) -> TimeGrid:
        return replace(accurate_grid(rollouts, self.starts[:16], self.validation.horizon), emphasis=emphasis)

    def placement(self, feedbacks: Sequence[Feedback]) -> Placement:
        """Rules give way to the best validated candidate that has none."""
        known = [self.start] if self.game.tracking else self.validation.ranked()
        plain = (each.feedbacks for each in known if not each.feedbacks[0].acting.has_rules)
        fallbacks = [f.acting.P for f in next(plain, ())] or [
            f.region.fallback for f in feedbacks if f.region
        ]
        return Placement(self.game, self.rollouts, feedbacks, self.starts[:128], self.grid, fallbacks)

    def conclude(self, method: str, ranked: Sequence[Candidate]) -> tuple[Candidate, Training]:
        """The policy, out of `ranked` and `lqr`, and the account. Raises LearningError if none passes."""
        self.clock.tick("validation")
        lqr = self._lqr(ranked[0].cost if ranked else float("inf"))
        grid = TimeGrid.over(self.validation.deadline, self.grid.step / 2)
        ranked, costs, dearer = finalists(self.game, ranked, lqr, grid)
        tried = [*self.validation.tried, *filter(None, [lqr])]
        stages = [each.stage.model_copy(update={"box_cost": _finite(costs.get(each))}) for each in tried]
        chosen, simulations, notes = choose(
            self.game, ranked, lqr, lambda each: each.stage.deadline or 0, dearer
        )
        if not chosen:
            raise failure(stages, simulations)
        if self.validation.margin < MARGIN:
            notes.append("It was validated in the box of starts only: a wider box did not settle.")
        if chosen.stage.name == "start":
            notes.append(
                "No learned policy both passed validation and cost less, so the policy is the start."
            )
        if chosen.stage.name.startswith(SUMMED):
            notes.append("The input limits matter, so the last stages lowered the agents' summed cost.")
        elif method == "costate fit" and (chosen.stage.step or 0) > FAR:
            notes.append(
                "The fit stopped short of an equilibrium: one more iteration would change the inputs by "
                f"{chosen.stage.step:.0%}."
            )
        if chosen.feedbacks[0].acting.has_rules and not chosen.feedbacks[0].region:
            notes.append("The policy has no fallback for errors beyond those that it was trained on.")
        return chosen, Training(
            method=method,
            seed=self.seed,
            seconds=self.clock.seconds,
            stages=[*stages, *simulations],
            chosen=tried.index(chosen),
            horizon=self.grid.horizon,
            step=self.grid.step,
            discount=self.game.discount,
            feedforward=self.game.tracking,
            notes=[*notes, *self.clock.notes],
        )

    def _lqr(self, cost_to_beat: float) -> Candidate | None:
        """If it is cheap, it gets the scenario's whole duration to settle, and at least four deadlines."""
        game, validation, feedbacks = self.game, self.validation, self.game.feedbacks(None, regulated=True)
        try:
            judge = partial(validation.judge, "lqr", game.rollouts(feedbacks), feedbacks)
        except ScenarioError:  # The plant has no such regulator.
            return None
        if (found := judge()).passed or found.cost >= cost_to_beat:
            return found
        return judge(max(game.system.settings.duration / validation.deadline, 4))

    def _admissible(self, rollouts: Rollouts, actors: bool) -> list[Sequence[Feedback]]:
        shaped, tick = partial(self._feedbacks, actors=actors), partial(self.clock.tick, "start")
        return admissible(self.game, rollouts, shaped, self.starts[:32], tick)

    def _feedbacks(self, critics: Sequence[Critic] | None, actors: bool) -> list[Feedback]:
        game, found = self.game, self.game.feedbacks(critics, self.information)
        for i, feedback in enumerate(found if actors else ()):
            gain = feedback.scale @ game.at(i, *game.samples(i)).g.mean(axis=-1).T @ feedback.critic.P
            region = feedback.region and replace(feedback.region, fallback=gain)
            found[i] = replace(feedback, actor=Critic.quadratic(gain, game.states(i)), region=region)
        return found


def _finite(cost: float | None) -> float | None:
    return None if cost == float("inf") else cost
