"""Measures a network's feedback: its costs, its distance from a Nash equilibrium, and the paper's bounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from followsuit.games import theory
from followsuit.games.candidates import families
from followsuit.games.closed_loop import Control
from followsuit.games.critic import Critic
from followsuit.games.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.iteration import Hamiltonian
from followsuit.games.lanes import Clock
from followsuit.games.linear import linear_game
from followsuit.games.pacing import MOST_STEPS, accurate_clock, explore, settling_time, stable_step
from followsuit.games.policy import Policy
from followsuit.games.response import best_costs
from followsuit.games.rollout import Loop
from followsuit.games.static_law import gains, traced
from followsuit.parameters import Array, Progress

MOST_EXACT_STATES = 240
STARTS = 256


@dataclass(frozen=True, eq=False)
class Verification:
    """Arrays run over the agents. Costs are means over the box of starts. NaN marks what is undefined."""

    exact: bool
    """Whether costs and gaps come from Lyapunov and Riccati equations. If not, a gap is a lower bound."""
    cost: Array
    nash_gap: Array
    """(J - J_best) / J, where J_best is the best response with full information."""
    gap_error: Array
    """The gap's standard error, from sampling the starts."""
    weight_ratio: Array
    """Theorem 2's largest σ_max(R_jj⁻¹ R_ij)."""
    least_effort: Array
    """Theorem 2's σ_min(R_ii)."""
    error_bound: Array
    """UUB as observed: the largest |e_i| in the last third of the horizon."""
    tracking_bound: Array
    """CUUB as observed: the largest |x_i - offset_i - x_0| there."""
    settled: float
    """The share of the starts that settle."""
    diverged: float
    horizon: float
    starts: int
    """How many the gaps were measured on."""
    hj_residual: Array | None
    """RMS of (22) over the box, relative to that of the running cost. None for a law without a critic."""
    learning_rate_limit: Array | None
    """The top of Remark 9's range."""
    bounds: theory.Bounds | None
    """(31) to (33), if the ideal weights are known."""
    notes: tuple[str, ...]
    policy: Policy | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for what is undefined or infinite."""
        return _plain(vars(self) | {"policy": self.policy and self.policy.training.model_dump()})


def verify_game(
    game: Game,
    feedbacks: Sequence[Feedback] | None,
    *,
    ideal: Sequence[Critic] | None = None,
    learning_rate: float | None = None,
    agents: Sequence[int] | None = None,
    starts: int | None = None,
    threads: int = 1,
    progress: Progress | None = None,
) -> Verification:
    """Verifies `feedbacks`, or else the system's own laws. Gaps are measured for `agents`, counted from zero."""
    controls = [
        Control.of(model, feedbacks) if feedbacks else traced(game.system, model) for model in game.models
    ]
    loop, settings = Loop(game, controls, threads), game.system.settings
    count = -(-(starts or (128 if game.agents <= 12 else 16)) // 8) * 8
    fresh = game.starts(max(count, STARTS), (settings.seed, 3))
    settling, step = settling_time(explore(loop, fresh[:64], 20_000)), stable_step(loop, fresh[:64]) / 2
    horizon = max(2 * settling, settings.duration) if np.isfinite(settling) else settings.duration
    horizon = min(horizon, 4 * MOST_STEPS * step)
    outcome = loop.outcome(fresh, Clock(min(step, horizon / 400), 0).over(horizon), floor=0)
    settled, notes = float((outcome.settling_time <= 0.8 * horizon).mean()), []

    cost, (gap, error) = outcome.cost.mean(axis=1), np.full((2, game.agents), np.nan)
    chosen, K = range(game.agents) if agents is None else agents, _linear_gains(game, controls)
    if K is not None:
        linear = linear_game(game, len(loop.hearing) > 1)
        cost, error = linear.costs(K), np.zeros(game.agents)
    elif not outcome.diverged.all():
        kept = fresh[np.resize(np.flatnonzero(~outcome.diverged), count)]
        clock = accurate_clock(loop, kept[:16], min(max(settling, 10 * step), horizon))
    for done, i in enumerate(chosen):
        if progress:
            progress(f"Best response of agent {i + 1}", done / len(chosen))
        if K is not None and np.isfinite(cost[i]):
            gap[i] = max(1 - linear.best_response(i, K) / cost[i], 0) if cost[i] else 0
        elif K is None and not outcome.diverged.all():
            gap[i], error[i] = _ratio(
                *best_costs(loop, i, kept, clock, min(2 * settling + 20 * step, horizon))
            )
    if not np.isfinite(cost).all():
        notes.append("The closed loop is unstable or some starts diverge, so the mean costs are infinite.")
    elif K is None and settled < 1:
        notes.append(
            f"{1 - settled:.1%} of the starts had not settled, so their costs are cut off at {horizon:.3g} s."
        )
    if game.system.sample_time:
        notes.append(
            "These figures are for continuous feedback on the model, without sampling, links or sensors."
        )

    residual = limit = bounds = None
    if feedbacks:
        points = game.starts(1024, (settings.seed, 4))
        equations = Hamiltonian(game, feedbacks).equations(feedbacks, points)
        residual = np.array([each.residual for each in equations])
        limit = np.array([theory.rate_limit(each) for each in equations])
        if not ideal and game.linear and not game.adjacency.nnz and not feedbacks[0].critic.printed:
            ideal = [*map(Critic.quadratic, families(game)[0])]
        bounds = theory.bounds(game, feedbacks, ideal, points, learning_rate) if ideal else None
    late = (
        np.where(outcome.diverged, np.inf, each).max(axis=1)
        for each in (outcome.late_error, outcome.late_tracking)
    )
    return Verification(
        exact=K is not None,
        cost=cost,
        nash_gap=gap,
        gap_error=error,
        weight_ratio=theory.weight_ratios(game),
        least_effort=np.array([np.linalg.eigvalsh(game.cost(i).R)[0] for i in range(game.agents)]),
        error_bound=next(late),
        tracking_bound=next(late),
        settled=settled,
        diverged=float(outcome.diverged.mean()),
        horizon=horizon,
        starts=count,
        hj_residual=residual,
        learning_rate_limit=limit,
        bounds=bounds,
        notes=tuple(notes),
    )


def _linear_gains(game: Game, controls: Sequence[Control]) -> list[Array] | None:
    if not game.linear or game.agents * game.states > MOST_EXACT_STATES:
        return None
    found = [gains(controls[game.models.index(model)], row) for model, row in game.places]
    return None if any(K is None for K in found) else found  # type: ignore[return-value]


def _ratio(cost: Array, best: Array) -> tuple[float, float]:
    """1 - mean(best) / mean(cost), and its standard error."""
    cost, best = cost[np.isfinite(cost)], best[np.isfinite(cost)]
    if not cost.any():
        return 0.0, 0.0
    share = best.sum() / cost.sum()
    return float(1 - share), float(np.linalg.norm(best - share * cost) / cost.sum())


def _plain(value: Any) -> Any:
    if isinstance(value, dict | theory.Bounds):
        return {name: _plain(item) for name, item in getattr(value, "__dict__", value).items()}
    if isinstance(value, np.ndarray | tuple | list):
        return [_plain(item) for item in value]
    return value if not isinstance(value, float) or np.isfinite(value) else None
