"""The network under static feedback, as expressions for each group and numbers for each agent."""

from collections.abc import Sequence
from dataclasses import dataclass

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed, pack
from followsuit.games.critics.feedback import Feedback
from followsuit.games.model import Model
from followsuit.games.rollouts.quick_tanh import with_quick_tanh
from followsuit.parameters import Array, Parameters, PerAgent


@dataclass(frozen=True, eq=False)
class Control:
    """A group's input, as an expression of its model's symbols, of what it hears, and of parameters."""

    model: Model
    heard: SX
    """e, or e above m."""
    parameters: Packed
    u: SX

    @classmethod
    def of(cls, model: Model, feedbacks: Sequence[Feedback]) -> "Control":
        """From the feedbacks of all the network's agents."""
        own = [feedbacks[i] for i in model.group.agents]
        parameters = Packed(stacked(own), len(own), sparse=False)
        heard = SX.sym("heard", own[0].critic.P.shape[1])
        return cls(model, heard, parameters, own[0].control(parameters.symbols, model.x, heard, model.g))

    @property
    def arguments(self) -> list[SX]:
        return [self.model.t, self.model.x, self.heard, self.model.parameters.vector, self.parameters.vector]


def stacked(feedbacks: Sequence[Feedback]) -> Parameters:
    """The parameters of feedbacks of one shape, with a row for each."""
    each = [feedback.parameters() for feedback in feedbacks]
    return {name: PerAgent(np.array([parameters[name] for parameters in each])) for name in each[0]}


def values(models: Sequence[Model], feedbacks: Sequence[Feedback]) -> list[Array]:
    """For each group, the values of `Control.parameters`."""
    return [pack(stacked([feedbacks[i] for i in m.group.agents]), len(m.group.agents)) for m in models]


def stage_function(control: Control, inputs: int) -> ca.Function:
    """(arguments, extra input) -> the state's rate, the input, and the slopes that an adjoint needs.

    The input is padded to `inputs` rows. `Slopes` says how the last output is laid out.
    """
    model, push = control.model, SX.sym("push", inputs)
    u = model.limited(control.u + push[: model.inputs])
    rate = model.f + model.g @ u
    drift = ca.substitute(ca.jacobian(model.f + model.g @ model.u, model.x), model.u, u)
    spare = inputs - model.inputs
    u, g = ca.vertcat(u, SX(spare, 1)), ca.horzcat(model.g, SX(model.states, spare))
    parts = [model.x, control.heard, u, drift, g, ca.jacobian(u, ca.vertcat(model.x, control.heard))]
    slopes = ca.densify(ca.vertcat(*map(ca.vec, parts)))
    return ca.Function("stage", [*control.arguments, push], [*map(with_quick_tanh, (rate, u, slopes))])


class Slopes:
    """Names the rows that a rollout records for each agent at each step. Matrices run column by column."""

    def __init__(self, states: int, heard: int, inputs: int) -> None:
        self.shapes = {
            "x": (states, 1),
            "heard": (heard, 1),
            "u": (inputs, 1),
            "drift": (states, states),
            "g": (states, inputs),
            "gain": (inputs, states + heard),
        }
        ends = np.cumsum([height * width for height, width in self.shapes.values()]).tolist()
        self.rows = dict(zip(self.shapes, map(slice, [0, *ends], ends), strict=False))
        self.size = ends[-1]

    def split(self, column: SX) -> dict[str, SX]:
        return {name: column[rows].reshape(self.shapes[name]) for name, rows in self.rows.items()}
