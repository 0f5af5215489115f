"""Finds the chains of integrators in a plant's equations."""

from functools import cached_property
from typing import NoReturn, Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed, constants
from followsuit.engine.points import Points
from followsuit.engine.tape import column
from followsuit.errors import ScenarioError
from followsuit.parameters import Array, rows
from followsuit.phrases import count, listing
from followsuit.plants.keys import traced
from followsuit.plants.plant import Plant

SINGULAR = 1e-12
_FORM = "Write it as x1' = x2, x2' = x3, ..., xn' = f(x) + g(x) u for each input, or choose another law."


class Chains:
    """For each input, `states` lists a signal and its derivatives: the rate of each is exactly the next.

    Only the last of each chain feels the inputs. The states may stand in any order.
    """

    def __init__(self, plant: Plant) -> None:
        self.plant, self.t = plant, SX.sym("t")
        self.x, self.u = SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
        varied = {name: v for name, v in plant.parameters.items() if (rows(v) != rows(v)[0]).any()}
        self.varied = Packed(varied, sparse=False)
        self.rate = plant.disturbed(self.t, self.x, self.u, constants(plant.parameters) | self.varied.symbols)
        driven = [k for k in range(self.x.numel()) if ca.depends_on(self.rate[k], self.u)]
        below = {self._next(k): k for k in range(self.x.numel()) if k not in driven}
        if len(driven) != self.u.numel():
            names = listing(plant.states[k] for k in driven) or "none"
            _refuse(f"it has {count(self.u.numel(), 'input')}, and of its states {names} feel an input")
        self.states = [[k] for k in driven]
        for chain in self.states:
            while chain[0] in below:
                chain.insert(0, below[chain[0]])
        self.states.sort()
        if loose := sorted(set(range(self.x.numel())).difference(*self.states)):
            _refuse(f"no chain leads from an input to {listing(plant.states[k] for k in loose)}")

    @classmethod
    def of(cls, plant: Plant) -> Self:
        """As the constructor, but the runs of a study share the work."""
        return traced(cls, [plant], "chains")[0]

    @cached_property
    def _gains(self) -> Points:
        """(t, x, u, varied) -> g, row by row."""
        g = ca.jacobian(self.rate[[chain[-1] for chain in self.states]], self.u)
        return Points([self.t, self.x, self.u, self.varied.vector], column(g))

    def _next(self, state: int) -> int:
        """The state that is the rate of this one."""
        rate = self.rate[state]
        slope, rest = ca.jacobian(rate, self.x), ca.substitute(rate, self.x, SX.zeros(self.x.shape))
        if rate.is_smooth() and slope.is_constant() and rest.is_zero():
            row = ca.evalf(slope).full().ravel()
            if np.count_nonzero(row) == 1 and row.sum() == 1 and not row[state]:
                return int(row.argmax())
        _refuse(f"the rate of {self.plant.states[state]} has no input in it, and is not just another state")

    def powerless(self, starts: Array) -> list[int]:
        """The rows of `starts` (agent, state) at which the inputs cannot steer every chain."""
        found = self._gains(len(starts), 0.0, starts.T, 0.0, self.varied.values)
        found = found.T.reshape(len(starts), len(self.states), -1)
        sizes = np.linalg.svd(np.nan_to_num(found, posinf=0, neginf=0), compute_uv=False)
        return np.flatnonzero(sizes[:, -1] <= SINGULAR * sizes[:, 0]).tolist()


def _refuse(why: str) -> NoReturn:
    raise ScenarioError("plant", f"This law needs a plant in integrator-chain form, but {why}.", _FORM)
