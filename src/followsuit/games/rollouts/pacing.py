"""Chooses the step and the horizon of rollouts, from the closed loop itself."""

import numpy as np

from followsuit.errors import LearningError
from followsuit.games.game import Starts
from followsuit.games.rollouts.lanes import TimeGrid
from followsuit.games.rollouts.rollout import Outcome, Rollouts
from followsuit.parameters import Array

SETTLED = 0.95
"""The share of starts that must settle."""
MOST_STEPS = 40_000


def stable_step(rollouts: Rollouts, starts: Starts) -> float:
    """A step inside RK4's region of stability, by the fastest closed-loop mode at these starts."""
    n, history = rollouts.game.states, rollouts.roll(starts, TimeGrid(1.0, 0))[1]

    def matrices(name: str) -> Array:
        rows = rollouts.recorded(history, name)[:, :, 0].transpose(0, 2, 1)
        return rows.reshape(*rows.shape[:2], *rollouts.slopes.shapes[name][::-1]).swapaxes(2, 3)

    drift, g, gain = np.nan_to_num(matrices("drift")), matrices("g"), matrices("gain")
    # By Gershgorin's theorem, the graph multiplies a gain by at most the absolute sum of its row.
    total = gain[..., :n] + sum(
        abs(H).sum(axis=1)[:, None, None, None] * gain[..., (k + 1) * n : (k + 2) * n]
        for k, H in enumerate(rollouts.hearing)
    )
    rate = max(np.abs(np.linalg.eigvals(A)).max() for A in (drift, drift + np.nan_to_num(g @ total)))
    return float(1.5 / max(rate, 1 / rollouts.game.system.settings.duration))


def accurate_grid(rollouts: Rollouts, starts: Starts, horizon: float, tolerance: float = 5e-3) -> TimeGrid:
    """A grid for which halving the step changes the costs by under `tolerance`."""
    steps = max(int(np.ceil(horizon / (1.6 * stable_step(rollouts, starts)))), 100)
    if steps > MOST_STEPS:
        raise LearningError(
            f"The closed loop is too stiff: it needs {steps:,} steps to settle, and rollouts take at most "
            f"{MOST_STEPS:,}. Leave the fastest dynamics out of the model, or raise cost.R."
        )
    coarse = rollouts.outcome(starts, TimeGrid(horizon / steps, steps))
    for _ in range(4):
        fine = rollouts.outcome(starts, TimeGrid(horizon / steps / 2, 2 * steps))
        rough, exact = (outcome.cost[:, ~fine.diverged].sum(axis=0) for outcome in (coarse, fine))
        if (
            not fine.diverged.all() and np.abs(rough - exact).sum() <= tolerance * exact.sum()
        ) or 2 * steps > MOST_STEPS:
            break
        steps, coarse = 2 * steps, fine
    return TimeGrid(horizon / steps, steps)


def explore(rollouts: Rollouts, starts: Starts, steps: int = 8000) -> Outcome:
    """Rolls out until all errors have died away, or for `steps`."""
    return rollouts.outcome(starts, TimeGrid(stable_step(rollouts, starts) / 1.5, steps), floor=2e-3)


def settling_time(outcome: Outcome) -> float:
    """When 95% of the starts had settled. Infinite if they did not."""
    return float(np.quantile(outcome.settling_time, SETTLED, method="inverted_cdf"))
