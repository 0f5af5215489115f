"""Measures a network's feedback: its costs, its distance from a Nash equilibrium, and the paper's bounds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.hamiltonian import Hamiltonian
from followsuit.games.methods.candidates import families
from followsuit.games.methods.linear import linear_game
from followsuit.games.rollouts.closed_loop import Control
from followsuit.games.rollouts.pacing import MOST_STEPS, accurate_grid, explore, settling_time, stable_step
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.verifying import theory
from followsuit.games.verifying.response import best_costs
from followsuit.games.verifying.static_law import gains, traced
from followsuit.games.verifying.verification import Verification
from followsuit.parameters import Array, Progress

MOST_EXACT_STATES = 240
STARTS = 256


class Verifier:
    """Rolls out `feedbacks`, or else the system's own laws, from starts that no learning has seen."""

    def __init__(
        self, game: Game, feedbacks: Sequence[Feedback] | None, starts: int | None, threads: int
    ) -> None:
        self.game, self.feedbacks, settings = game, feedbacks, game.system.settings
        controls = [Control.of(m, feedbacks) if feedbacks else traced(game.system, m) for m in game.models]
        self.rollouts = rollouts = Rollouts(game, controls, threads)
        self.count = -(-(starts or (128 if game.agents <= 12 else 16)) // 8) * 8
        self.starts = game.starts(max(self.count, STARTS), (settings.seed, 3))
        self.step = stable_step(rollouts, self.starts[:64]) / 2
        self.settling = max(settling_time(explore(rollouts, self.starts[:64], 20_000)), 20 * self.step)
        horizon = max(2 * self.settling if np.isfinite(self.settling) else 0, settings.duration)
        self.horizon = min(horizon, 4 * MOST_STEPS * self.step)
        grid = TimeGrid.over(self.horizon, min(self.step, self.horizon / 400))
        self.outcome = rollouts.outcome(self.starts, grid, floor=0)

    def measure(self, agents: Sequence[int], progress: Progress | None) -> Verification:
        """Everything that needs no critic. Gaps are measured for `agents`, counted from zero."""
        game, outcome, K = self.game, self.outcome, self._gains()
        cost, (gap, error) = outcome.cost.mean(axis=1), np.full((2, game.agents), np.nan)
        if K is None:
            gaps = self._sampled_gaps(agents)
        else:
            linear = linear_game(game, len(self.rollouts.hearing) > 1)
            cost = linear.costs(K)
            finite = agents if np.isfinite(cost).all() else ()
            gaps = (_ratio(cost[[i]], np.array([linear.best_response(i, K)])) for i in finite)
        for done, (i, found) in enumerate(zip(agents, gaps, strict=False), 1):
            gap[i], error[i] = found
            if progress:
                progress("Seeking best responses", done / len(agents))
        settled = float((outcome.settling_time <= 0.8 * self.horizon).mean())
        return Verification(
            exact=K is not None,
            cost=cost,
            nash_gap=gap,
            gap_error=error * (K is None),
            weight_ratio=theory.weight_ratios(game),
            least_effort=np.array([np.linalg.eigvalsh(game.cost(i).R)[0] for i in range(game.agents)]),
            error_bound=np.where(outcome.diverged, np.inf, outcome.late_error).max(axis=1),
            tracking_bound=np.where(outcome.diverged, np.inf, outcome.late_tracking).max(axis=1),
            settled=settled,
            diverged=float(outcome.diverged.mean()),
            horizon=self.horizon,
            starts=self.count,
            notes=tuple(self._notes(cost, 0 if K else 1 - settled)),
        )

    def with_critics(
        self, found: Verification, ideal: Sequence[Critic] | None, learning_rate: float | None
    ) -> Verification:
        """Adds what the paper says about critics, if there are any."""
        if not (feedbacks := self.feedbacks):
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

    def _gains(self) -> list[Array] | None:
        """Each agent's K, if the whole loop is linear and small enough for matrix equations."""
        game, controls = self.game, {control.model: control for control in self.rollouts.controls}
        if not game.linear or game.agents * game.states > MOST_EXACT_STATES:
            return None
        found = [K for model, row in game.places if (K := gains(controls[model], row)) is not None]
        return found if len(found) == game.agents else None

    def _sampled_gaps(self, agents: Sequence[int]) -> Iterator[tuple[float, float]]:
        if not self.outcome.diverged.all():
            kept = self.starts[np.resize(np.flatnonzero(~self.outcome.diverged), self.count)]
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
        if self.game.system.sample_time:
            yield "These figures are for continuous feedback on the model, with ideal links and sensors."


def _ratio(cost: Array, best: Array) -> tuple[float, float]:
    """1 - mean(best) / mean(cost), and its standard error."""
    cost, best = cost[np.isfinite(cost)], best[np.isfinite(cost)]
    if not cost.any():
        return 0.0, 0.0
    share = best.sum() / cost.sum()
    return max(float(1 - share), 0.0), float(np.linalg.norm(best - share * cost) / cost.sum())
