"""What a path's file must give for a plant, and which of those signals follow from others."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.tape import column
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant


class Signals(NamedTuple):
    """A plant's outputs."""

    names: tuple[str, ...]
    rates: Mapping[int, int]
    """For a signal whose derivative is another signal, that one."""
    joints: tuple[str, ...] = ()
    """The names of an arm's joints."""
    turning: tuple[int, ...] = ()
    """The angles."""
    endless: tuple[int, ...] = ()
    """The angles in which a whole turn makes no difference."""

    @classmethod
    def of(cls, plant: Plant) -> "Signals":
        endless = tuple(row for row in plant.wrapped if row < len(plant.outputs))
        if isinstance(plant, Arm) and not plant.output_map:
            turning = tuple(joint for joint, slides in enumerate(plant.sliding) if not slides)
            return cls(plant.outputs, {}, plant.joints, turning, (*endless, *plant.continuous))
        return cls(plant.outputs, _rates(plant), (), endless, endless)

    def derivable(self, given: Sequence[int]) -> bool:
        """Whether the others follow from these, as derivatives and integrals."""
        known = set(given)
        for _ in self.names:
            known.update(*(pair for pair in self.rates.items() if known & set(pair)))
        return len(known) == len(self.names)


def _rates(plant: Plant) -> dict[int, int]:
    """A rate with no corner in it that equals an output at several arbitrary points is that output."""
    t, x, u = SX.sym("t"), SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
    p = plant.constants()
    outputs = plant.output(x, p)
    rates = ca.jtimes(outputs, x, column(plant.dynamics(t, x, u, p)))
    points = 10 * np.random.default_rng(0).normal(size=(1 + x.numel() + u.numel(), 4))
    at = ca.Function("rates", [ca.vertcat(t, x, u)], [outputs, rates])
    values, slopes = (part.full() for part in at(points))
    equal = np.isclose(slopes[:, None], values[None], rtol=1e-13, atol=0).all(axis=2)
    return {i: j for i, j in np.argwhere(equal).tolist() if i != j and rates[i].is_smooth()}
