"""What all learning from rollouts shares: the training starts, a validated start, and the candidates."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from followsuit.errors import LearningError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.fixed_point import FAR
from followsuit.games.game import Game
from followsuit.games.methods.admissible import admissible
from followsuit.games.methods.candidates import feedbacks_of
from followsuit.games.methods.iteration import iterate
from followsuit.games.methods.placement import Placement
from followsuit.games.methods.trials import Trial, Trials
from followsuit.games.rollouts.pacing import accurate_grid
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.training import Training, ticker
from followsuit.parameters import Array, Progress

STARTS = 256


class Course:
    """Finds and validates a start. `policy_iteration` and a `Ladder` then add candidates to `trials`."""

    def __init__(
        self,
        game: Game,
        given: Sequence[Critic] | None,
        *,
        neighbours: bool,
        actors: bool,
        threads: int,
        progress: Progress | None,
    ) -> None:
        self.began, seed = time.perf_counter(), game.system.settings.seed
        self.game, self.seed, self.threads = game, seed, threads
        self.starts, self.tick = game.starts(STARTS, (seed, 0)), ticker(progress)
        found = [given] if given else self._admissible()
        candidates = [feedbacks_of(game, critics, neighbours) for critics in found[:3]]
        if actors:
            candidates = [[self._with_actor(i, f) for i, f in enumerate(each)] for each in candidates]
        self.rollouts = Rollouts.of(game, candidates[0], threads)
        self.trials = Trials.begin(self.rollouts, candidates, seed)
        self.nearly_linear = game.nearly_linear(self.trials.horizon)
        self.start = self.trials.tried[0]
        if given and not self.start.passed:
            raise LearningError(
                f"The given start is not admissible. {self.start.stage.verdict()} "
                "Give another controller.start, or none."
            )
        self.grid = self.grid_for(self.rollouts, 0)
        if given and given[0].has_rules and not actors:
            with contextlib.suppress(LearningError):  # The given start may be the only one that works.
                plain = feedbacks_of(game, self._admissible()[0], neighbours)
                self.trials.add("fallback", Rollouts.of(game, plain, threads), plain, patience=4)

    def account(self, method: str, chosen: Trial) -> Training:
        trials, notes = self.trials, list(self.trials.notes)
        if chosen is self.start:
            notes.append(
                "No learned policy both passed validation and cost less, so the policy is the start."
            )
        if method == "costate fit" and (chosen.stage.step or 0) > FAR:
            notes.append(
                "The fit stopped short of an equilibrium: one more iteration would change the inputs by "
                f"{chosen.stage.step:.0%}."
            )
        if chosen.feedbacks[0].acting.has_rules and not chosen.feedbacks[0].region:
            notes.append("The policy has no fallback for errors beyond those that it was trained on.")
        if self.game.system.sample_time:
            notes.append("It was validated under continuous feedback, with ideal links and sensors.")
        return Training(
            method=method,
            seed=self.seed,
            seconds=time.perf_counter() - self.began,
            stages=[trial.stage for trial in trials.tried],
            chosen=trials.tried.index(chosen),
            horizon=self.grid.horizon,
            step=self.grid.step,
            notes=notes,
        )

    def policy_iteration(self) -> Trial:
        self.tick("policy iteration")
        first, scale = self.with_error_rules()
        count = max(1024, 2 ** int(np.ceil(np.log2(8 * len(first[0].critic.weights)))))
        points = self.game.starts(count, (self.seed, 2), reach=scale * self.game.sizes)
        feedbacks, search = iterate(self.game, first, points)
        rollouts = Rollouts.of(self.game, feedbacks, self.threads)
        return self.trials.add("policy iteration", rollouts, feedbacks, search, patience=4)

    def with_error_rules(self) -> tuple[list[Feedback], Array]:
        """The start with rules on the errors that its rollouts reach, and that reach in units of the box."""
        return self._placement(self.start.feedbacks).on_errors()

    def with_state_rules(self, feedbacks: Sequence[Feedback]) -> list[Feedback]:
        """These feedbacks with rules on the states that their rollouts reach, unless they have some."""
        return self._placement(feedbacks).on_states(few=self.nearly_linear)

    def grid_for(self, rollouts: Rollouts, emphasis: float) -> TimeGrid:
        horizon = self.trials.horizon
        return replace(accurate_grid(rollouts, self.starts[:16], horizon), emphasis=emphasis)

    def _placement(self, feedbacks: Sequence[Feedback]) -> Placement:
        plain = self.trials.best(plain=True)
        fallbacks = plain.feedbacks if plain else None
        return Placement(self.rollouts, feedbacks, self.starts[:128], self.grid, fallbacks)

    def _admissible(self) -> list[Sequence[Critic]]:
        return admissible(self.game, self.starts[:32], self.threads, partial(self.tick, "start"))

    def _with_actor(self, i: int, feedback: Feedback) -> Feedback:
        g = self.game.at(i, *self.game.samples(i)).g.mean(axis=-1)
        K = feedback.scale @ g.T @ feedback.critic.P
        return replace(feedback, actor=Critic.quadratic(K, self.game.states))
