"""A group's plant in the control-affine form x' = f(t, x) + g(t, x) u, as its controller knows it."""

from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np
from casadi import SX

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
        inputs = [self.t, self.x, self.u, self.parameters.vector]
        return Batch(inputs, [self.f, self.g, self.A, self.rate])

    def _evaluate(self, row: int, t: Array, x: Array, u: Array) -> tuple[Local, Array]:
        f, g, A, rate = self._formula(t, x, u, self.parameters.values[:, [row]])
        n = self.states
        return Local(f, g.reshape(n, self.inputs, -1), A.reshape(n, n, -1)), rate

    def at(self, row: int, t: Array, x: Array) -> Local:
        """For the group's agent number `row`, at times (batch,) and states (state, batch)."""
        return self._evaluate(row, t, x, np.zeros((self.inputs, 1)))[0]

    def check_affine(self, row: int, t: Array, x: Array) -> None:
        rng = np.random.default_rng(0)
        u = rng.normal(size=(self.inputs, len(t))) * np.logspace(-2, 2, len(t))
        local, rate = self._evaluate(row, t, x, u)
        if not np.isfinite(local.f).all():
            raise ScenarioError(
                "agents.spread",
                "The plant's rate is not finite everywhere in the box of starts.",
                "Make the box smaller, so that it stays where the model holds.",
            )
        pushed = np.einsum("amk,mk->ak", local.g, u)
        wrong = ~(np.abs(rate - local.f - pushed) <= 1e-9 * (np.abs(local.f) + np.abs(pushed) + 1))
        if wrong.any():
            state = self.group.plant.states[wrong.any(axis=1).argmax()]
            raise ScenarioError(
                "plant",
                f"The rate of {state} is not affine in the input, "
                "and optimal consensus needs the form f(x) + g(x) u.",
                "Take the nonlinear function of the input as a new input, or add an actuator state.",
            )

    def is_linear(self, local: Local, x: Array) -> bool:
        """Whether f = A x and g is constant. The samples catch terms such as sign(x), which have no slope."""
        varying = ca.depends_on(ca.horzcat(self.A, self.g), ca.vertcat(self.t, self.x))
        exact = np.allclose(local.f, local.A[..., 0] @ x, rtol=1e-10, atol=1e-12 * np.abs(local.f).max())
        return self.limits is None and not varying and exact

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
