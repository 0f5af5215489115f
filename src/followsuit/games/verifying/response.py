"""One agent's best response, start by start, with the others' feedback fixed.

The plants are deterministic, so the best input history for a start is what full information would give.
The search is local, and every cost is that of a real rollout: the gain that it finds is a lower bound.
"""

from dataclasses import replace

import numpy as np

from followsuit.games.rollouts.adjoint import Adjoint
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.parameters import Array

ITERATIONS = 30
MEMORY = 8


def best_costs(rollouts: Rollouts, agent: int, starts: Starts, grid: TimeGrid, horizon: float) -> Array:
    """The agent's cost for each start up to `horizon`, without and with its response: (2, start).

    The response is scored with steps half as long as those that it was found with.
    """
    adjoint, fine = Adjoint(rollouts, [agent]), grid.halved()
    fine = replace(fine, steps=TimeGrid.over(horizon, fine.step, fine.ramp).steps)

    def respond(some: slice) -> Array:
        push = _descend(rollouts, adjoint, agent, starts[some], grid).repeat(2, axis=0)
        push = np.pad(push, ((0, max(fine.steps + 1 - len(push), 1)), (0, 0), (0, 0)))
        costs = [rollouts.roll(starts[some], fine, 0, (agent, v))[0].cost[agent] for v in (0 * push, push)]
        return np.minimum.accumulate(costs)

    return np.hstack(list(rollouts.in_parts(respond, len(starts), grid.steps)))


def _descend(rollouts: Rollouts, adjoint: Adjoint, agent: int, starts: Starts, grid: TimeGrid) -> Array:
    """An extra input (step, input, start), held over each step. L-BFGS runs on all starts side by side."""
    R, inputs = rollouts.players.cost(agent).R, rollouts.loop.inputs
    R = np.pad(R, (0, inputs - len(R)))
    times = grid.times(np.arange(grid.steps + 1))[:, None, None]
    lengths, weights = np.diff(times, axis=0), np.exp(-rollouts.players.discount * times)
    inverse = np.linalg.pinv(2 * R) / (lengths * weights[:-1].clip(1e-6))

    def evaluate(push: Array) -> tuple[Array, Array]:
        held = np.concatenate([push, np.zeros_like(push[:1])])
        outcome, history = rollouts.roll(starts, grid, push=(agent, held))
        own = history[:, :, agent : agent + 1]
        v, least, most = (rollouts.recorded(own, name)[0].swapaxes(0, 1) for name in ("v", "least", "most"))
        ends = adjoint.gradients(history, grid)[:, :, 0] - 2 * weights * R @ held
        slope = lengths * ((ends[1:] + ends[:-1]) / 2 + 2 * weights[:-1] * R @ push)
        if least.size:
            slope *= np.where(slope > 0, (v > least)[:-1], (v < most)[:-1])
        return outcome.cost[agent], np.where(np.isfinite(slope), slope, 0)

    push, length = np.zeros((grid.steps, inputs, len(starts))), np.full(len(starts), 0.5)
    pairs: list[tuple[Array, Array, Array]] = []
    with np.errstate(all="ignore"):
        cost, slope = evaluate(push)
        totals = []
        for _ in range(ITERATIONS):
            move = -length * _direction(slope, pairs, inverse)
            new_cost, new_slope = evaluate(push + move)
            better, change = new_cost < cost, new_slope - slope
            curvature = _dot(move, change)
            usable = np.isfinite(new_cost) & (curvature > 0) & (new_cost < 2 * cost)
            pair = move * usable, change * usable, np.where(usable, 1 / curvature, 0)
            pairs = [*pairs[1 - MEMORY :], pair]
            push, cost = np.where(better, push + move, push), np.where(better, new_cost, cost)
            slope = np.where(better, new_slope, slope)
            length = np.where(better, np.minimum(2 * length, 1), length / 3)
            totals.append(cost[np.isfinite(cost)].sum())
            if len(totals) > 8 and totals[-1] >= (1 - 1e-3) * totals[-4]:
                break
    return push


def _direction(slope: Array, pairs: list[tuple[Array, Array, Array]], inverse: Array) -> Array:
    """The two-loop recursion, from the inverse of the curvature that the input's own cost has."""
    shares = []
    for move, change, scale in reversed(pairs):
        shares.append(scale * _dot(move, slope))
        slope = slope - shares[-1] * change
    slope = inverse @ slope
    for (move, change, scale), share in zip(pairs, reversed(shares), strict=True):
        slope = slope + (share - scale * _dot(change, slope)) * move
    return slope


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("kms,kms->s", a, b)
