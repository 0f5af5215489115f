"""Measures a network's feedback: its costs, its distance from a Nash equilibrium, and the paper's bounds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.frozen import BesideFeedforward
from followsuit.games.game import Game
from followsuit.games.hamiltonian import Hamiltonian
from followsuit.games.linear_loop import LoopMatrices, linear_loop
from followsuit.games.methods.candidates import families
from followsuit.games.rollouts.pacing import MOST_STEPS, accurate_grid, explore, settling_time, stable_step
from followsuit.games.rollouts.rollout import RolloutOutcome, Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.training import counted
from followsuit.games.verifying import theory
from followsuit.games.verifying.response import best_costs
from followsuit.games.verifying.verification import Baseline, Verification
from followsuit.laws.lqr import Lqr
from followsuit.parameters import Array, Progress
from followsuit.simulation.system import Group

MOST_EXACT_STATES = 240
STARTS = 256


class Verifier:
    """Rolls out the laws of `groups`, from starts that no learning has seen."""

    def __init__(self, game: Game, groups: Sequence[Group], starts: int | None) -> None:
        self.game, self.groups, settings = game, groups, game.system.settings
        self.rollouts = rollouts = self._rollouts(groups)
        self.count = -(-(starts or (128 if game.agents <= 12 else 16)) // 8) * 8
        self.starts = game.starts(max(self.count, STARTS), (settings.seed, 3), early=0)
        self.step = stable_step(rollouts, self.starts[:64]) / 2
        self.settling = max(settling_time(explore(rollouts, self.starts[:64], 20_000)), 20 * self.step)
        horizon = max(2 * self.settling if np.isfinite(self.settling) else 0, settings.duration)
        self.horizon = min(horizon, 4 * MOST_STEPS * self.step)

    def measure(self, agents: Sequence[int], progress: Progress | None) -> Verification:
        """Everything that needs no critic. Gaps are measured for `agents`, counted from zero."""
        game, (outcome, cost, settled, linear) = self.game, self._costs(self.rollouts)
        gap, error = np.full((2, game.agents), np.nan)
        if linear:
            finite = agents if np.isfinite(cost).all() else ()
            gaps = (_ratio(cost[[i]], np.array([linear.game.best_response(i, linear.gains)])) for i in finite)
        else:
            gaps = self._sampled_gaps(agents, outcome)  # type: ignore[assignment]
        for done, (i, found) in enumerate(zip(agents, gaps, strict=False), 1):
            gap[i], error[i] = found
            if progress:
                progress("Seeking best responses", done / len(agents))
        return Verification(
            exact=linear is not None,
            cost=cost,
            nash_gap=gap,
            gap_error=error * (linear is None),
            weight_ratio=theory.weight_ratios(game),
            least_effort=np.array([np.linalg.eigvalsh(game.cost(i).R)[0] for i in range(game.agents)]),
            error_bound=np.where(outcome.diverged, np.inf, outcome.late_error).max(axis=1),
            tracking_bound=np.where(outcome.diverged, np.inf, outcome.late_tracking).max(axis=1),
            settled=settled,
            diverged=float(outcome.diverged.mean()),
            horizon=self.horizon,
            starts=self.count,
            notes=tuple(self._notes(cost, 0 if linear else 1 - settled)),
            feedforward=game.tracking,
            discount=game.discount,
            baseline=self._baseline(linear is not None),
        )

    def with_critics(
        self,
        found: Verification,
        feedbacks: Sequence[Feedback] | None,
        ideal: Sequence[Critic] | None,
        learning_rate: float | None,
    ) -> Verification:
        """Adds what the paper says about critics, if there are any and the game is the paper's."""
        if not (feedbacks and Hamiltonian.applies(self.game, feedbacks)):
            return found
        game, points = self.game, self.game.starts(1024, (self.game.system.settings.seed, 4))
        equations = Hamiltonian(game, feedbacks).equations(feedbacks, points)
        if not ideal and game.linear and not game.adjacency.nnz and not feedbacks[0].critic.printed:
            ideal = [*map(Critic.quadratic, families(game)[0])]
        return replace(
            found,
            hj_residual=np.array([each.residual for each in equations]),
            learning_rate_limit=np.array([theory.rate_limit(each) for each in equations]),
            bounds=theory.bounds(game, feedbacks, ideal, points, learning_rate) if ideal else None,
        )

    def _rollouts(self, groups: Sequence[Group]) -> Rollouts:
        game = self.game
        if game.tracking:
            groups = [replace(group, law=BesideFeedforward(group.law)) for group in groups]
        return Rollouts(game, replace(game.system, groups=tuple(groups)), game.error_sizes, game.threads)

    def _costs(
        self, rollouts: Rollouts, exact: bool = True
    ) -> tuple[RolloutOutcome, Array, float, LoopMatrices | None]:
        """With each agent's mean cost, the share that settle, and the matrices if those costs are exact."""
        game, step = self.game, stable_step(rollouts, self.starts[:64]) / 2
        grid = TimeGrid.over(self.horizon, np.clip(step, self.horizon / MOST_STEPS / 4, self.horizon / 400))
        outcome, linear = rollouts.outcome(self.starts, grid, floor=0), None
        if exact and game.linear and game.system.initial.size <= MOST_EXACT_STATES and rollouts.loop.linear:
            at_rest, moved = (
                np.abs(rollouts.signals(each, "v")[0]).max() for each in (game.formation, self.starts)
            )
            linear = linear_loop(game, rollouts) if at_rest <= 1e-7 * moved else None
        if linear:
            linear = linear._replace(game=replace(linear.game, C=[np.eye(len(linear.game.A))] * game.agents))
        cost = linear.game.costs(linear.gains) if linear else outcome.cost.mean(axis=1)
        settled = float((outcome.settling_time <= 0.8 * self.horizon).mean())
        if settled == 1 and not np.isfinite(cost).all():  # A state that no output depends on does not decay.
            cost, linear = outcome.cost.mean(axis=1), None
        return outcome, cost, settled, linear

    def _baseline(self, exact: bool) -> Baseline | None:
        """It is exact only beside an exact cost, since rollouts also feel a leader that jumps."""
        if all(isinstance(group.law, Lqr) for group in self.groups):
            return None
        try:
            feedbacks = self.game.feedbacks(None, regulated=True)
            rollouts = self.game.rollouts([replace(feedback, region=None) for feedback in feedbacks])
        except ScenarioError:  # The plant has no such regulator.
            return None
        return Baseline("lqr", *self._costs(rollouts, exact)[1:3])

    def _sampled_gaps(self, agents: Sequence[int], outcome: RolloutOutcome) -> Iterator[tuple[float, float]]:
        if not outcome.diverged.all():
            kept = self.starts[np.resize(np.flatnonzero(~outcome.diverged), self.count)]
            grid = accurate_grid(self.rollouts, kept[:16], min(self.settling, self.horizon))
            # A response is held over each step, so long steps would hide some of its gain.
            grid = grid.halved() if 2 * grid.steps <= MOST_STEPS else grid
            for i in agents:
                yield _ratio(*best_costs(self.rollouts, i, kept, grid, min(2 * self.settling, self.horizon)))

    def _notes(self, cost: Array, cut_off: float) -> Iterator[str]:
        if not np.isfinite(cost).all():
            yield "The closed loop is unstable or some starts diverge, so the mean costs are infinite."
        elif cut_off:
            yield f"{cut_off:.1%} of the starts had not settled, so their costs end at {self.horizon:.3g} s."
        yield from counted(self.game.tracking, self.game.discount)
        if self.game.given.sample_time:
            yield "These figures are for continuous feedback on the model, with ideal links and sensors."


def _ratio(cost: Array, best: Array) -> tuple[float, float]:
    """1 - mean(best) / mean(cost), and its standard error."""
    cost, best = cost[np.isfinite(cost)], best[np.isfinite(cost)]
    if not cost.any():
        return 0.0, 0.0
    share = best.sum() / cost.sum()
    return max(float(1 - share), 0.0), float(np.linalg.norm(best - share * cost) / cost.sum())
