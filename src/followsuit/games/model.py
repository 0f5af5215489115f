"""A group's plant in the control-affine form x' = f(t, x) + g(t, x) u, as its controller knows it."""

from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.affine import affine_rows
from followsuit.engine.arithmetic import between
from followsuit.engine.batch import Batch
from followsuit.engine.packing import Packed
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.simulation.system import Group, System


@dataclass(frozen=True, eq=False)
class Local:
    """The model at some points. The batch is last."""

    f: Array
    g: Array
    A: Array
    """df/dx"""


class Model:
    def __init__(self, group: Group) -> None:
        plant = group.model
        self.group, self.states, self.inputs = group, len(plant.states), len(plant.inputs)
        self.parameters = Packed(plant.parameters, len(group.agents))
        self.t, self.x, self.u = SX.sym("t"), SX.sym("x", self.states), SX.sym("u", self.inputs)
        self.rate = plant.disturbed(self.t, self.x, self.u, self.parameters.symbols)
        self.limits = plant.input_limits(self.parameters.symbols)
        slope = ca.jacobian(self.rate, self.u)
        self.f, self.g = ca.substitute([self.rate, slope], [self.u], [SX.zeros(self.inputs)])
        self.A = ca.jacobian(self.f, self.x)
        self.driven = sorted(set(ca.sparsify(self.g).sparsity().row()))
        """The states that an input acts on directly."""

    def limited(self, u: SX) -> SX:
        return u if self.limits is None else between(u, *self.limits)

    @cached_property
    def _formula(self) -> Batch:
        return Batch([self.t, self.x, self.parameters.vector], [self.f, self.g, self.A])

    def at(self, row: int, t: Array, x: Array) -> Local:
        """For the group's agent number `row`, at times (batch,) and states (state, batch)."""
        f, g, A = self._formula(t, x, self.parameters.values[:, [row]])
        n = self.states
        return Local(f, g.reshape(n, self.inputs, -1), A.reshape(n, n, -1))

    def check_affine(self, row: int, t: Array, x: Array) -> None:
        if not np.isfinite(self.at(row, t, x).f).all():
            raise ScenarioError(
                "agents.spread",
                "The plant's rate is not finite everywhere in the box of starts.",
                "Make the box smaller, so that it stays where the model holds.",
            )
        if not all(self._affine):
            state = self.group.plant.states[self._affine.index(False)]
            raise ScenarioError(
                "plant",
                f"The rate of {state} is not affine in the input, "
                "and optimal consensus needs the form f(x) + g(x) u.",
                "Take the nonlinear function of the input as a new input, or add an actuator state.",
            )

    def is_linear(self, local: Local, x: Array) -> bool:
        """Whether f = A x and g is constant. The operations tell, and the samples show a constant term."""
        exact = np.allclose(local.f, local.A[..., 0] @ x, rtol=1e-10, atol=1e-12 * np.abs(local.f).max())
        return self.limits is None and self._constant_slopes and exact

    @cached_property
    def _affine(self) -> list[bool]:
        return affine_rows(self.rate, self.u)

    @cached_property
    def _constant_slopes(self) -> bool:
        return all(affine_rows(self.rate, ca.vertcat(self.x, self.u), free_of=self.t))

    def curved(self, later: bool) -> Array:
        """1 for each state that the slopes of the dynamics depend on, now or, if asked, `later`; else 0."""
        found = np.array(ca.which_depends(ca.vec(ca.horzcat(self.A, self.g)), self.x, 1, False))
        feeds = np.array(ca.DM(self.A.sparsity(), 1))
        for _ in range(self.states * later):
            found = found | (found @ feeds > 0)
        return found.astype(float)


def models_of(system: System) -> tuple[list[Model], list[tuple[Model, int]]]:
    """A model for each group, and each agent's model and row."""
    models = [Model(group) for group in system.groups]
    places = {int(i): (model, row) for model in models for row, i in enumerate(model.group.agents)}
    return models, [places[i] for i in range(len(places))]
