"""Solves the derivative array in numbers, before the run, for many agents and times at once."""

from functools import cached_property, lru_cache

import casadi as ca
import numpy as np

from followsuit.caching import REMEMBERED
from followsuit.engine.points import Points
from followsuit.engine.tape import column, stack
from followsuit.laws.feedforward.derivative_array import ArrayShape, DerivativeArray
from followsuit.laws.feedforward.model import SymbolicModel
from followsuit.parameters import Array

SOLVED = 1e-10
"""A scaled residual that is small enough."""


class Solver:
    """`known` is (point, number): what the array takes as given, then the plant's parameters.

    `z` is (point, variable), and holds all the variables, not only the unknown ones.
    """

    def __init__(self, model: SymbolicModel, shape: ArrayShape) -> None:
        array = self.array = DerivativeArray(model.plant, model.p.symbols, shape)
        self._arguments = [array.variables, stack(array.given.flat(), model.p.vector)]
        self.known = self._arguments[1].numel()
        self._equations = Points(self._arguments, stack(array.residual, column(array.slopes)))
        self._values = Points(self._arguments, stack(array.values, array.state, array.input))
        self.equations, self.variables = array.residual.numel(), array.variables.numel()

    def residual(self, z: Array, known: Array) -> tuple[Array, Array]:
        """Of every equation, and the slopes of those with unknowns in them."""
        found = self._equations(len(z), z.T, known.T).T
        slopes = found[:, self.equations :].reshape(len(z), *self.array.slopes.shape)
        return found[:, : self.equations], np.nan_to_num(slopes, posinf=0, neginf=0)

    def values(self, z: Array, known: Array) -> tuple[Array, Array]:
        """All the variables, and the plant's state and input side by side."""
        found = self._values(len(z), z.T, known.T).T
        return found[:, : self.variables], found[:, self.variables :]

    @cached_property
    def _whole_slopes(self) -> Points:
        return Points(self._arguments, column(ca.jacobian(self.array.sides, self.array.variables)))

    def whole_slopes(self, z: Array, known: Array) -> Array:
        """Of every equation in every variable, with none replaced by its value."""
        found = self._whole_slopes(len(z), z.T, known.T).T.reshape(len(z), self.equations, -1)
        return np.nan_to_num(found, posinf=0, neginf=0)

    def inverse(self, slopes: Array, weights: Array, sizes: Array) -> Array:
        """The pseudo-inverse of the slopes, taken in scaled units."""
        weights, sizes = weights[self.array.rows], sizes[self.array.columns]
        found = np.linalg.pinv(weights[:, None] * slopes * sizes, rtol=1e-11)
        found[np.abs(found) < 1e-14 * np.abs(found).max(initial=0)] = 0
        return sizes[:, None] * found * weights

    def solve(self, z: Array, known: Array, weights: Array, sizes: Array, steps: int) -> Array:
        """The least-squares solution nearest to z, by Levenberg and Marquardt's method."""
        z, used, columns = z.copy(), self.array.rows, self.array.columns
        if not columns:
            return z
        if self.array.linear:
            z[:, columns] = 0
            residual, slopes = self.residual(z, known)
            z[:, columns] = -(self.inverse(slopes, weights, sizes) @ residual[:, used, None])[..., 0]
            return z

        def scaled(z: Array) -> tuple[Array, Array, Array]:
            residual, slopes = self.residual(z, known)
            residual = (residual * weights)[:, used]
            cost = np.nan_to_num((residual**2).sum(axis=1), nan=np.inf, posinf=np.inf)
            return cost, np.nan_to_num(residual), weights[used, None] * slopes * sizes[columns]

        (cost, residual, slopes), caution = scaled(z), np.ones(len(z))
        for _ in range(steps):
            if ((cost < SOLVED**2) | (caution > 1e6)).all():
                break
            damping = (1e-13 + caution * np.minimum(cost, 1e100))[:, None, None] * np.eye(len(columns))
            step = np.linalg.solve(slopes.mT @ slopes + damping, slopes.mT @ residual[..., None])[..., 0]
            tried = z.copy()
            tried[:, columns] -= step * sizes[columns]
            found = scaled(tried)
            better = found[0] < cost
            for old, new in zip((z, cost, residual, slopes), (tried, *found), strict=True):
                old[better] = new[better]
            caution *= np.where(better, 0.7, 10)
        return z


solver_of = lru_cache(REMEMBERED)(Solver)
