"""Chooses the step and the horizon of rollouts, from the closed loop itself."""

from dataclasses import replace

import numpy as np

from followsuit.errors import LearningError
from followsuit.games.rollouts.rollout import RolloutOutcome, Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.laws.feedforward.online import CONVERGENCE

SETTLED = 0.95
"""The share of starts that must settle."""
MOST_STEPS = 40_000


def stable_step(rollouts: Rollouts, starts: Starts) -> float:
    """A step inside RK4's region of stability, by the fastest closed-loop mode at these starts.

    Oscillations get half the step, or RK4 would damp them and they would seem to settle.
    """
    players, fastest = (
        rollouts.players,
        CONVERGENCE * any(group.trace.memory for group in rollouts.loop.groups),
    )
    if any(group.equations.limits for group in rollouts.loop.groups):  # A limit hides the gains.
        starts = starts.then(replace(starts, x=starts.place)[:8])
    heard = [graph.sum(axis=1) for graph in players.graphs(len(rollouts.groups[0][1].rounds))]
    for (agents, slopes), own in zip(rollouts.groups, rollouts.linearised(starts), strict=True):
        weights = [each[agents].repeat(len(starts))[:, None, None] for each in heard]
        state = np.broadcast_to(np.eye(slopes.states), (len(own.drift), slopes.states, slopes.states))
        # The extremes are neighbours that move with the agent, and neighbours that move against it.
        chains = [slopes.closed(own.message, state, [way * each for each in weights]) for way in (1, -1)]
        loops = [
            own.drift[..., : slopes.states],
            *((own.drift + own.g @ own.input) @ chain for chain in chains),
        ]
        modes = np.linalg.eigvals(np.nan_to_num(loops))
        fastest = max(fastest, np.abs(modes).max(), 2 * np.abs(modes.imag).max())
    return float(1.5 / max(fastest, 1 / players.system.settings.duration))


def accurate_grid(rollouts: Rollouts, starts: Starts, horizon: float, tolerance: float = 5e-3) -> TimeGrid:
    """A grid for which halving the step changes the costs by under `tolerance`."""
    grid = TimeGrid.over(horizon, min(1.6 * stable_step(rollouts, starts), horizon / 64))
    if grid.steps > MOST_STEPS:
        raise LearningError(
            f"The closed loop is too stiff: it needs {grid.steps:,} steps to settle, and rollouts take at "
            f"most {MOST_STEPS:,}. Leave the fastest dynamics out of the model, or raise cost.R."
        )
    coarse = rollouts.outcome(starts, grid)
    for _ in range(4):
        fine = rollouts.outcome(starts, grid.halved())
        rough, exact = (outcome.cost[:, ~fine.diverged].sum(axis=0) for outcome in (coarse, fine))
        agree = len(exact) and np.abs(rough - exact).sum() <= tolerance * exact.sum()
        if agree or 2 * grid.steps > MOST_STEPS:
            break
        grid, coarse = grid.halved(), fine
    return grid


def explore(rollouts: Rollouts, starts: Starts, steps: int = 8000) -> RolloutOutcome:
    """Rolls out until all errors have died away, or for `steps`."""
    return rollouts.outcome(starts, TimeGrid(stable_step(rollouts, starts), steps), floor=2e-3)


def settling_time(outcome: RolloutOutcome) -> float:
    """When 95% of the starts had settled. Infinite if they did not."""
    return float(np.quantile(outcome.settling_time, SETTLED, method="inverted_cdf"))
