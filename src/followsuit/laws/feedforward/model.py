"""The controller's model on symbols, and its slopes in numbers."""

from functools import cached_property, partial
from typing import Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.engine.tape import column, stack
from followsuit.laws.feedforward.derivative_array import motion
from followsuit.parameters import Array, rows
from followsuit.plants.arm import Arm
from followsuit.plants.keys import traced
from followsuit.plants.plant import Plant


def _jacobian(values: SX, point: SX) -> SX:
    """Linear rows are taken one by one. Taken together, n dense rows would cost n³ operations."""
    curved = np.flatnonzero(ca.which_depends(values, point, 2, True)).tolist()
    rows = dict(zip(curved, ca.vertsplit(ca.jacobian(values[curved, 0], point)), strict=True))
    return ca.vertcat(
        *(rows[k] if k in rows else ca.jacobian(values[k], point) for k in range(values.numel()))
    )


class SystemMatrix:
    """[A B; C 0], with C for the signals that the agents share."""

    def __init__(self, model: "SymbolicModel", rate: SX) -> None:
        point = stack(model.x, model.u)
        slopes = _jacobian(stack(rate, model.plant.share(model.x, model.p.symbols)), point)
        self.shape = slopes.shape
        variables = stack(point, model.t)
        self.varies_with = ca.which_depends(column(slopes), variables, 1, False)
        """For each state, each input and the time, whether the slopes depend on it."""
        self._points = Points([point, model.t, model.p.vector], stack(column(slopes), rate))

    def __call__(self, points: Array, times: Array | float, values: Array) -> Array:
        """At rows of (x, u) and of the parameters' values. NaN where the model is not defined."""
        found = self._points(len(points), points.T, np.reshape(times, (1, -1)), values.T).T
        found[~np.isfinite(found).all(axis=1)] = np.nan
        return found[:, : self.shape[0] * self.shape[1]].reshape(-1, *self.shape)


class SymbolicModel:
    """A plant's equations, on symbols for those parameters that are not zero for every agent."""

    def __init__(self, zeros: tuple, plant: Plant) -> None:
        self.plant, self.t = plant, SX.sym("t")
        self.p = Packed({name: np.frombuffer(flags, bool).reshape(shape) for name, shape, flags in zeros})
        self.x, self.u = SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
        self.rate = plant.disturbed(self.t, self.x, self.u, self.p.symbols)

    @classmethod
    def of(cls, plant: Plant) -> Self:
        used = {name: rows(value).any(axis=0) for name, value in plant.parameters.items()}
        zeros = tuple((name, flags.shape, flags.tobytes()) for name, flags in used.items())
        return traced(partial(cls, zeros), [plant], ("feedforward", zeros))[0]

    @cached_property
    def slopes(self) -> SystemMatrix:
        return SystemMatrix(self, self.rate)

    @cached_property
    def array_slopes(self) -> SystemMatrix:
        """In the derivative array's u."""
        if not isinstance(self.plant, Arm):
            return self.slopes
        return SystemMatrix(self, motion(self.plant, self.t, self.x, self.u, self.p.symbols))
