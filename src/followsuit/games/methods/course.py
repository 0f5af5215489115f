"""The stages by which a policy is learned from rollouts, each validated before the next builds on it."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from followsuit.errors import LearningError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback, Region
from followsuit.games.critics.rule_bases import error_rules, state_rules
from followsuit.games.game import Game
from followsuit.games.methods.admissible import admissible
from followsuit.games.methods.candidates import feedbacks_of
from followsuit.games.methods.costate import CostateFit
from followsuit.games.methods.iteration import iterate
from followsuit.games.methods.trials import MARGIN, Trial, Trials
from followsuit.games.rollouts.lanes import TimeGrid
from followsuit.games.rollouts.pacing import accurate_grid
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.training import Training, ticker
from followsuit.parameters import Array, Progress

STARTS = 256
EMPHASES = (1.0, 6.0, 9.0, 12.0)
"""How much more late errors count in training (see `TimeGrid`). Without that, selfish agents on a cycle
leave a slow common mode to each other."""
RIDGES = (0.1, 0.01, 0.001)
ITERATIONS = 15
HARD_STARTS = 4
WORTHWHILE = 0.99


class Course:
    """Finds and validates a start. `policy_iteration` and `costate` then add candidates to `trials`."""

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
        self.starts, self._tick = game.starts(STARTS, (seed, 0)), ticker(progress)
        found = [given] if given else self._admissible()
        candidates = [feedbacks_of(game, critics, neighbours) for critics in found[:3]]
        if actors:
            candidates = [[self._with_actor(i, f) for i, f in enumerate(each)] for each in candidates]
        self.rollouts = Rollouts.of(game, candidates[0], threads)
        self.trials = Trials.begin(self.rollouts, candidates, seed)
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
        self._tick("policy iteration")
        first, scale = self.with_error_rules()
        count = max(1024, 2 ** int(np.ceil(np.log2(8 * len(first[0].critic.weights)))))
        feedbacks, search = iterate(
            self.game, first, self.game.starts(count, (self.seed, 2), reach=scale * self.game.sizes)
        )
        return self.trials.add(
            "policy iteration", Rollouts.of(self.game, feedbacks, self.threads), feedbacks, search, patience=4
        )

    def with_error_rules(self) -> tuple[list[Feedback], Array]:
        """The start with rules on the errors that its rollouts reach, and that reach in units of the box."""
        game, n = self.game, self.game.states
        low, high = self._extent(self.rollouts)
        scale = np.ones((game.agents, n))
        if not game.adjacency.nnz:
            seen = np.maximum(-low, high)[:, n : 2 * n] / game.system.graph.degree[:, None]
            scale = np.maximum(scale, seen / game.sizes)
        feedbacks, reaches = [], abs(game.laplacian) @ scale * game.sizes
        for i, (start, reach) in enumerate(zip(self.start.feedbacks, reaches, strict=True)):
            ruled = replace(start, critic=start.critic.with_error_rules(error_rules(reach)))
            feedbacks.append(self._bounded(i, ruled, np.zeros(2 * n), np.r_[np.zeros(n), reach]))
        return feedbacks, scale

    def costate(self) -> None:
        """Fits the start's own weights, then adds rules on the agent's state, with less and less ridge."""
        emphasis, trial = self._choose_emphasis()
        if self.game.linear:
            return
        trial = safe = Trial(self.with_state_rules(trial.feedbacks), trial.stage)
        fit = CostateFit(Rollouts.of(self.game, trial.feedbacks, self.threads), trial.feedbacks)
        for attempt, ridge in enumerate((*RIDGES, RIDGES[1])):
            before, ridge = trial, ridge if trial.passed else max(ridge, RIDGES[1])
            trial = self._fit(f"rules, ridge {ridge:g}", fit, trial, safe, emphasis, ridge, STARTS)
            levelled = before.passed and trial.cost > WORTHWHILE * before.cost
            # Rules that change nothing at the first attempt show a plant that is all but linear.
            levelled = levelled and (attempt > 0 or abs(trial.cost - before.cost) < 0.005 * before.cost)
            if levelled or (attempt >= 2 and (trial.passed or before.passed)):
                break
            # Emphasis widens the Nash gap, so it rises by no more than the shortfall asks for.
            emphasis += 0 if trial.passed else min(0.5 + 5 * (1 - trial.stage.settled), 3)

    def _choose_emphasis(self) -> tuple[float, Trial]:
        """Climbs until the policy passes and, unless the plant is linear, its cost no longer falls."""
        fit, rungs = CostateFit(self.rollouts, self.start.feedbacks), [(0.0, self.start)]
        for emphasis in EMPHASES:
            before = rungs[-1][1]
            trial = self._fit(
                f"emphasis {emphasis:g}", fit, before, self.start, emphasis, RIDGES[1], STARTS // 2
            )
            rungs.append((emphasis, trial))
            levelled = before is not self.start and trial.cost > WORTHWHILE * before.cost
            if trial.passed and (self.game.linear or levelled):
                break
        # Rules tend to settle sooner, so they may do with one rung less.
        return min(rungs[1:][-2:], key=lambda rung: rung[1].cost)

    def with_state_rules(self, feedbacks: Sequence[Feedback]) -> list[Feedback]:
        """These feedbacks with rules on the states that their rollouts reach, unless they have some."""
        n, found = self.game.states, []
        curved = np.max([model.curved() for model in self.game.models], axis=0)
        curved = curved if curved.any() else np.ones(n)
        extents = zip(feedbacks, *self._extent(self.rollouts.tuned(feedbacks)), strict=True)
        for i, (feedback, low, high) in enumerate(extents):
            centre = np.r_[(low + high)[:n] / 2, np.zeros(len(low) - n)]
            widths = np.maximum(high - centre, centre - low) * np.r_[curved, np.ones(len(low) - n)]
            rules = state_rules((centre - widths)[:n], (centre + widths)[:n])
            if not len(feedback.critic.state_rules):
                actor = feedback.actor and feedback.actor.with_state_rules(rules)
                feedback = replace(feedback, critic=feedback.critic.with_state_rules(rules), actor=actor)
            found.append(self._bounded(i, feedback, centre, MARGIN * widths))
        return found

    def _admissible(self) -> list[Sequence[Critic]]:
        return admissible(self.game, self.starts[:32], self.threads, partial(self._tick, "start"))

    def _fit(
        self, name: str, fit: CostateFit, near: Trial, safe: Trial, emphasis: float, ridge: float, count: int
    ) -> Trial:
        """A fit that diverges in validation is made again from `safe`, with starts like those it lost."""

        def attempt(name: str, first: Sequence[Feedback]) -> Trial:
            self.grid = self.grid_for(fit.rollouts.tuned(first), emphasis)
            starts, tick = self.starts[:count], partial(self._tick, name)
            feedbacks, search = fit.solve(first, starts, self.grid, ridge, ITERATIONS, tick)
            # A linear loop that decays at all will settle, so it need not be hurried from its equilibrium.
            return self.trials.add(
                name, fit.rollouts.tuned(feedbacks), feedbacks, search, 10 if self.game.linear else 1
            )

        trial = attempt(name, (safe if near.stage.diverged else near).feedbacks)
        if trial.stage.diverged and self._add_hard_starts(fit.rollouts, trial, safe):
            return attempt(f"{name}, harder", safe.feedbacks)
        return trial

    def _add_hard_starts(self, rollouts: Rollouts, failed: Trial, safe: Trial) -> bool:
        """Puts first among the training starts a few from which `failed` diverges and `safe` does not."""
        pool = self.game.starts(2 * STARTS, (self.seed, 5 + len(self.trials.tried)), 1.1 * self.trials.margin)
        grid = TimeGrid(self.grid.step / 2, 2 * self.grid.steps)
        lost, beyond = (
            rollouts.tuned(trial.feedbacks).outcome(pool, grid).diverged for trial in (failed, safe)
        )
        hard = np.flatnonzero(lost & ~beyond)[:HARD_STARTS]
        self.starts = pool[hard].then(self.starts)
        return len(hard) > 0

    def grid_for(self, rollouts: Rollouts, emphasis: float) -> TimeGrid:
        horizon = self.trials.horizon
        return replace(accurate_grid(rollouts, self.starts[:16], horizon), emphasis=emphasis)

    def _bounded(self, i: int, feedback: Feedback, centre: Array, widths: Array) -> Feedback:
        """The feedback that gives way, outside this box, to the best validated policy without rules."""
        plain = self.trials.best(plain=True)
        return replace(
            feedback, region=Region(centre, widths, plain.feedbacks[i].acting.P) if plain else None
        )

    def _extent(self, rollouts: Rollouts) -> tuple[Array, Array]:
        """The least and greatest (x, e, m) on the training rollouts that do not diverge: (agent, signal)."""

        def extent(some: slice) -> tuple[Array, Array]:
            outcome, history = rollouts.roll(self.starts[some], self.grid)
            seen = np.concatenate([rollouts.recorded(history, name) for name in ("x", "heard")], axis=1)
            seen = np.where(outcome.diverged, seen[:, :, :1], seen)
            return seen.min(axis=(2, 3)), seen.max(axis=(2, 3))

        lows, highs = zip(*rollouts.in_parts(extent, STARTS // 2, self.grid.steps), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    def _with_actor(self, i: int, feedback: Feedback) -> Feedback:
        g = self.game.at(i, *self.game.samples(i)).g.mean(axis=-1)
        return replace(
            feedback, actor=Critic.quadratic(feedback.scale @ g.T @ feedback.critic.P, self.game.states)
        )
