"""Chooses the derivative array for a plant and its target, and solves it at time zero."""

import copy
from typing import Self

import numpy as np

from followsuit.laws.feedforward.model import Model
from followsuit.laws.feedforward.solver import Shape, Solver, solver_of
from followsuit.laws.feedforward.targets import Targets, annihilator
from followsuit.parameters import Array, Indices
from followsuit.plants.plant import LIMITS

DEEPEST = 7
"""The highest derivative that is taken just to describe the target's motion."""
ATTEMPTS = 6
RANK = 1e-9


class Problem:
    """`values` (agent, number) are the model's parameters. Arrays have a row for each agent."""

    z: Array
    """The array's variables at time zero."""
    start: Array
    """The state and the input that go with them."""
    weights: Array
    """Of the equations. With `sizes`, of the variables, they bring the slopes near one."""
    sizes: Array

    def __init__(self, model: Model, values: Array, targets: Targets) -> None:
        self.model, self.values, self.targets = model, values, targets
        plant = self.plant = targets.design.plant
        self.everyone = np.arange(len(values))
        self.n, self.m = len(plant.states), len(plant.inputs)
        self.directions, self.levels = np.zeros((len(values), 0, self.n)), np.zeros((len(values), 0))
        self.closure, self.exact = np.zeros(0), True
        """Whether the array's solution is a motion of the model, and not just near one."""
        self.shape, self.spare = Shape(2 + plant.shared_rates), 0
        if plant.output_map:
            slopes = self._slopes(self._anywhere(self.n + self.m))[0]
            self.spare = max(_rank(slopes[: self.n, self.n :]) - _rank(slopes[self.n :]), 0)
            self._deepen()
        self.depends_on_start = bool(plant.output_map) and any(model.array_slopes.varies_with[:-1])

    @property
    def solver(self) -> Solver:
        return solver_of(self.model, self.shape)

    @property
    def targets_at_start(self) -> Array:
        return self.targets.sample(self.everyone, self.shape.depth, 1)[0]

    def known(self, agents: Indices | None = None, count: int | None = 1) -> Array:
        """The solver's, for these agents at the first `count` times, with the agents running fastest."""
        agents = self.everyone if agents is None else agents
        targets = self.targets.sample(agents, self.shape.depth, count)
        times = np.repeat(self.targets.times[:count], len(agents))
        rest = np.tile(self._fixed(agents), (len(targets), 1))
        return np.column_stack([times, targets.reshape(len(times), -1), rest])

    def _fixed(self, agents: Indices) -> Array:
        directions = self.directions[agents].reshape(len(agents), -1)
        closure = np.tile(self.closure, (len(agents), 1))
        return np.hstack([directions, self.levels[agents], closure, self.values[agents]])

    def starting_at(self, initial: Array) -> Self:
        """A copy, solved on the branch nearest to each agent's start."""
        problem = copy.copy(self)
        problem._solve(initial * self.depends_on_start)
        if problem.spare:
            problem._use_spare_inputs()
        if self.plant.output_map and problem._free_states():
            problem._close()
        if problem.shape != self.shape:
            problem._solve(problem.start[:, : self.n])
        return problem

    def _anywhere(self, size: int) -> Array:
        """A point with nothing special about it, at which ranks are those that hold almost everywhere."""
        point = np.random.default_rng(0).uniform(0.2, 0.9, (1, size))
        if np.isnan(self.model.array_slopes(point[:, : self.n + self.m], 0.0, self.values[:1])).any():
            point[:, : self.n] += self.targets.design.initial[0]
        return point

    def _slopes(self, points: Array) -> Array:
        """[A B; C 0] of the first agents, at their states and inputs."""
        return np.nan_to_num(self.model.array_slopes(points, 0.0, self.values[: len(points)]))

    def _free_states(self) -> int:
        """In how many directions the array leaves the state free."""
        solver, first = self.solver, self.everyone[:1]
        target = np.zeros((1, 1 + solver.array.target.numel()))
        slopes = solver.whole_slopes(
            self._anywhere(solver.variables), np.hstack([target, self._fixed(first)])
        )[0]
        return len(solver.array.relevant) - _rank(slopes) + _rank(slopes[:, self.n :])

    def _deepen(self) -> None:
        """Takes derivatives until one more tells nothing new about the state. That one gives the input."""
        free, self.shape = self.n + 1, self.shape._replace(depth=1)
        while (left := self._free_states()) < free:
            free, self.shape = left, self.shape._replace(depth=self.shape.depth + 1)

    def _use_spare_inputs(self) -> None:
        """Keeps the state where it starts in the directions in which it could rest elsewhere."""
        slopes = self._slopes(self.z[:, : self.n + self.m])
        relevant = np.isin(range(self.n), self.solver.array.relevant)
        slopes = slopes[:, np.append(relevant, np.ones(slopes.shape[1] - self.n, bool))]
        slopes = np.concatenate(
            [slopes, np.tile(np.eye(self.n, self.n + self.m)[~relevant], (len(slopes), 1, 1))], 1
        )
        slopes /= np.maximum(np.linalg.norm(slopes, axis=2, keepdims=True), 1e-300)
        resting = np.linalg.svd(slopes * self.sizes[: self.n + self.m])[2][:, -self.spare :, : self.n]
        _, sizes, directions = np.linalg.svd(resting, full_matrices=False)
        if not (spare := int((sizes.min(axis=0) > 1e-6).sum())):
            return
        # A state that the input reaches sooner than the main ones would bring zero dynamics with it.
        steps = _steps_from_input(self._slopes(self._anywhere(self.n + self.m))[0, : self.n] != 0)
        main = np.argsort(-(directions[:, :spare] ** 2).sum(axis=(0, 1)))[:spare]
        mask = relevant & (steps >= steps[main].min())
        self.directions = directions[:, :spare] * mask
        self.levels = (self.directions @ self.start[:, : self.n, None])[..., 0] * self.depends_on_start
        self.shape = Shape(1, (tuple(mask.tolist()),) * spare)
        self._deepen()

    def _close(self) -> None:
        linear, some = not self.depends_on_start, self.everyone[:: -(-len(self.everyone) // 32)]
        # A nonlinear plant's states have ramps and harmonics that the target lacks, so its array goes deeper.
        least = self.shape.depth + (not linear)
        deepest = max(least, DEEPEST if linear else DEEPEST - 2)
        for order in range(1, deepest + 1):
            found, fits = annihilator(self.targets.sample(some, order + 1, self.targets.within), order)
            if fits:
                break
        depth = max(least, min(order + (not linear), deepest))
        self.closure, self.exact = (
            np.append(np.zeros(depth - order), found),
            fits and (linear or not found.any()),
        )
        self.shape = self.shape._replace(depth=depth, closed=True)

    def _solve(self, states: Array) -> None:
        """Starts again from other guesses for the agents that miss the target or their input limits."""
        solver, known, n, m = self.solver, self.known(), self.n, self.m
        guess = np.pad(states, ((0, 0), (0, solver.variables - n)))
        self._scale(guess, known)
        limits = self.plant.parameters.get(LIMITS)
        best, chance = np.full(len(guess), np.inf), np.random.default_rng(0)
        self.z, self.start = guess.copy(), guess[:, : n + m].copy()
        for attempt in range(1 if solver.array.linear else ATTEMPTS):
            # With no input, a heading or a tilt has no effect, and the solver would not know how to turn it.
            tried = guess + (attempt > 1) * chance.normal(0, 0.5, solver.variables) * self.sizes
            tried[:, n : n + m] += (0.1 if attempt == 0 else 3.0) * self.sizes[n : n + m]
            z, start = solver.values(solver.solve(tried, known, self.weights, self.sizes, 300), known)
            miss = np.linalg.norm((solver.residual(z, known)[0] * self.weights)[:, solver.array.rows], axis=1)
            miss = np.nan_to_num(np.where(miss < 1e-6, 0, miss), nan=1e300)
            if limits is not None:
                low, high = np.asarray(limits).T
                miss += 1e-7 * ((start[:, n:] < low) | (start[:, n:] > high)).any(axis=1)
            better = miss < 0.9 * best
            self.z[better], self.start[better], best[better] = z[better], start[better], miss[better]
            if not best.any():
                break
        idle = [k for k in solver.array.idle if k < n]
        self.start[:, idle] = states[:, idle]
        if not solver.array.linear:
            self._scale(self.z, known)

    def _scale(self, z: Array, known: Array) -> None:
        """An input's size is what gives a unit rate, or its value if that is more."""
        solver, n, m, some = self.solver, self.n, self.m, slice(32)
        inputs = np.linalg.norm(self._slopes(self._anywhere(n + m))[0, :n, n:], axis=0)
        sizes = np.fmax(1 / np.where(inputs > 0, inputs, 1), np.abs(z[:, n : n + m]).mean(axis=0))
        self.sizes = np.append(np.ones(n), np.tile(_rounded(sizes), self.shape.depth))
        self.weights = np.ones(solver.equations)
        if self.plant.output_map:
            near = z[some] + 0.3 * self.sizes * np.random.default_rng(0).uniform(0.5, 1, solver.variables)
            slopes = solver.residual(near, known[some])[1] * self.sizes[solver.array.columns]
            norms = np.sqrt((slopes**2).sum(axis=2).mean(axis=0))
            self.weights[solver.array.rows] = _rounded(1 / np.where(norms > 1e-12, norms, 1))


def _rounded(values: Array) -> Array:
    """To a power of two."""
    return np.exp2(np.round(np.log2(values)))


def _rank(matrix: Array) -> int:
    """With the rows and the columns brought to one size, so that units do not decide it."""
    matrix = np.where(
        np.abs(matrix) > 1e-14 * np.abs(matrix).max(axis=1, keepdims=True, initial=0), matrix, 0
    )
    for axis in (1, 0) * 3:
        matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=axis, keepdims=True), 1e-300)
    return int((np.linalg.svd(matrix, compute_uv=False) > RANK).sum())


def _steps_from_input(felt: Array) -> Array:
    """Each state's relative degree, from which states and inputs its rate depends on."""
    steps = np.append(np.full(len(felt), np.inf), np.zeros(felt.shape[1] - len(felt)))
    for _ in felt:
        steps[: len(felt)] = 1 + np.where(felt, steps, np.inf).min(axis=1)
    return steps[: len(felt)]
