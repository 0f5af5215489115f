"""The simplest laws: no input, and a fixed gain on the local error."""

from typing import TypeAlias

import numpy as np
from casadi import SX

from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law
from followsuit.options import Options
from followsuit.parameters import Array, Parameters

Gain: TypeAlias = float | list[float] | list[list[float]]


class NoInput(Options, Law):
    """u = 0."""

    def control(self, agent: Agent) -> SX:
        return SX.zeros(len(agent.plant.inputs))


class Linear(Options, Law):
    """u = -K e, with a row of K for each input and a column for each state.

    A flat list is the one row of a plant with one input. If there are as many inputs as states,
    it is the diagonal, and a number multiplies the identity.
    """

    K: Gain

    def parameters(self, design: Design) -> Parameters:
        return {"K": gain_matrix(self.K, design, "K")}

    def control(self, agent: Agent) -> SX:
        return -agent.parameters["K"] @ agent.error


def gain_matrix(given: Gain, design: Design, key: str) -> Array:
    shape = len(design.plant.inputs), len(design.plant.shared)
    ragged = isinstance(given, list) and len({np.size(row) for row in given}) > 1
    K = np.array([] if ragged else given, dtype=float)
    if shape[0] == shape[1] and K.shape in ((), shape[:1]):
        K = K * np.eye(shape[0])
    if np.atleast_2d(K).shape != shape:
        signal = "output" if design.plant.output_map else "state"
        cause = f"It must be {shape[0]} by {shape[1]}: a row for each input and a column for each {signal}."
        raise ScenarioError(f"controller.{key}", cause, f"Write it like {np.ones(shape).tolist()}.")
    return K.reshape(shape)
