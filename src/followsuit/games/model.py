"""A group's plant in the control-affine form x' = f(t, x) + g(t, x) u, as its controller knows it."""

from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.affine import affine_rows
from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.engine.tape import column, stack
from followsuit.parameters import Array
from followsuit.simulation.system import Group, System


@dataclass(frozen=True, eq=False)
class Local:
    """The model at some points. The batch is last."""

    f: Array
    g: Array
    A: Array
    """df/dx"""
    C: Array
    """The slopes of the signals that the agents share."""


class AffineModel:
    def __init__(self, group: Group) -> None:
        plant = group.model
        self.group, self.states, self.inputs = group, len(plant.states), len(plant.inputs)
        self.parameters = Packed(plant.parameters, len(group.agents))
        self.t, self.x, self.u = SX.sym("t"), SX.sym("x", self.states), SX.sym("u", self.inputs)
        self.rate = plant.disturbed(self.t, self.x, self.u, self.parameters.symbols)
        self.shared = plant.share(self.x, self.parameters.symbols)
        self.limited = plant.input_limits(self.parameters.symbols) is not None
        slope = ca.jacobian(self.rate, self.u)
        self.f, self.g = ca.substitute([self.rate, slope], [self.u], [SX.zeros(self.inputs)])
        self.A, self.C = ca.jacobian(self.f, self.x), ca.jacobian(self.shared, self.x)
        self.driven = sorted(set(ca.sparsify(self.g).sparsity().row()))
        """The states that an input acts on directly."""

    @cached_property
    def _formula(self) -> Points:
        values = stack(*map(column, (self.f, self.g, self.A, self.C)))
        return Points([self.t, self.x, self.parameters.vector], values)

    def at(self, row: int, t: Array, x: Array) -> Local:
        """For the group's agent number `row`, at times (batch,) and states (state, batch)."""
        n, found = (
            self.states,
            self._formula(len(t), t[None], x[: self.states], self.parameters.values[:, [row]]),
        )
        f, g, A, C = np.split(found, np.cumsum([n, n * self.inputs, n * n]))
        return Local(f, g.reshape(n, -1, len(t)), A.reshape(n, n, -1), C.reshape(-1, n, len(t)))

    @cached_property
    def linear(self) -> bool:
        """Whether the slopes are constant everywhere, and nothing is limited or wraps."""
        constant = all(affine_rows(stack(self.rate, self.shared), stack(self.x, self.u)))
        timeless = not ca.depends_on(ca.horzcat(self.A, self.g), self.t)
        return constant and timeless and not (self.limited or self.group.model.angles)

    def curved(self, later: bool) -> Array:
        """1 for each state that the slopes of the dynamics depend on, now or, if asked, `later`; else 0."""
        found = np.array(ca.which_depends(stack(*map(column, (self.A, self.g, self.C))), self.x, 1, False))
        feeds = np.array(ca.DM(self.A.sparsity(), 1))
        for _ in range(self.states * later):
            found = found | (found @ feeds > 0)
        return found.astype(float)


def models_of(system: System) -> tuple[list[AffineModel], list[tuple[AffineModel, int]]]:
    """A model for each group, and each agent's model and row."""
    models = [AffineModel(group) for group in system.groups]
    rows = {int(i): (model, row) for model in models for row, i in enumerate(model.group.agents)}
    return models, [rows[i] for i in range(len(rows))]
