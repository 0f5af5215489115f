"""Solves the derivative array at time zero, for every agent."""

from typing import NamedTuple

import numpy as np

from followsuit.laws.feedforward.problem import Problem
from followsuit.parameters import Array
from followsuit.plants.plant import LIMITS

ATTEMPTS = 6


class InitialSolution(NamedTuple):
    z: Array
    """(agent, variable of the array)"""
    point: Array
    """(agent, state and input)"""
    weights: Array
    """Of the equations. With the `sizes` of the variables, they bring the slopes near one."""
    sizes: Array


def solve_start(problem: Problem, states: Array) -> InitialSolution:
    """Nearest to `states`. Agents that miss the target or their input limits try again from elsewhere."""
    solver, n, m = problem.solver, problem.n, problem.m
    known = problem.stepped(problem.known(problem.everyone), states, 0.0)
    guess, limits = np.pad(states, ((0, 0), (0, solver.variables - n))), problem.plant.parameters.get(LIMITS)
    weights, sizes = _scales(problem, guess, known)
    z, point, best = guess.copy(), guess[:, : n + m].copy(), np.full(len(guess), np.inf)
    chance, left = np.random.default_rng(0), problem.everyone
    for attempt in range(1 if solver.array.linear else ATTEMPTS):
        tried = guess[left] + (attempt > 1) * chance.normal(0, 0.5, solver.variables) * sizes
        # With no input, a heading or a tilt has no effect, and the solver would not know how to turn it.
        tried[:, n : n + m] += (3.0 if attempt else 0.1) * sizes[n : n + m]
        tried, found = solver.values(solver.solve(tried, known[left], weights, sizes, 300), known[left])
        miss = np.linalg.norm(
            (solver.residual(tried, known[left])[0] * weights)[:, solver.array.rows], axis=1
        )
        miss = np.nan_to_num(np.where(miss < 1e-6, 0, miss), nan=1e300)
        if limits is not None:
            low, high = np.asarray(limits).T
            miss += 1e-7 * ((found[:, n:] < low) | (found[:, n:] > high)).any(axis=1)
        better = miss < 0.9 * best[left]
        z[left[better]], point[left[better]], best[left[better]] = tried[better], found[better], miss[better]
        if not len(left := np.flatnonzero(best)):
            break
    idle = [k for k in solver.array.idle if k < n]
    z[:, idle] = point[:, idle] = states[:, idle]
    return InitialSolution(
        z, point, *((weights, sizes) if solver.array.linear else _scales(problem, z, known))
    )


def _scales(problem: Problem, z: Array, known: Array) -> tuple[Array, Array]:
    """An input's size is what gives a unit rate, or its value if that is more."""
    solver, n, m, some = problem.solver, problem.n, problem.m, slice(32)
    reach = np.linalg.norm(problem.usual_slopes[:n, n:], axis=0)
    inputs = np.fmax(1 / np.where(reach > 0, reach, 1), np.abs(z[:, n : n + m]).mean(axis=0))
    sizes = np.append(np.ones(n), np.tile(_power_of_two(inputs), problem.shape.depth))
    weights = np.ones(solver.equations)
    if not problem.whole:
        near = z[some] + 0.3 * sizes * np.random.default_rng(0).uniform(0.5, 1, solver.variables)
        slopes = solver.residual(near, known[some])[1] * sizes[solver.array.columns]
        norms = np.sqrt((slopes**2).sum(axis=2).mean(axis=0))
        weights[solver.array.rows] = _power_of_two(1 / np.where(norms > 1e-12, norms, 1))
    return weights, sizes


def _power_of_two(values: Array) -> Array:
    return np.exp2(np.round(np.log2(values)))
