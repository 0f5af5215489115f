"""The `[plant]` tables other than those of arms."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field, InstanceOf

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array, Parameters, PerAgent
from followsuit.phrases import count, quote, size
from followsuit.plants.equations import Equations
from followsuit.plants.function import Constants, FunctionPlant
from followsuit.plants.linear import Linear
from followsuit.plants.plant import Plant, Symbols
from followsuit.scenario.arrays import Matrix, array, per_agent
from followsuit.scenario.context import Context
from followsuit.scenario.expressions import check_names, parse

Names = Annotated[list[str], Field(min_length=1, max_length=limits.SIGNALS)]
Count = Annotated[int, Field(ge=1, le=limits.SIGNALS)]
Values = Annotated[dict[str, float | list[float]], Field(description="Each a number, or one per agent.")]


class EquationsTable(Options):
    """x' = dynamics, written in the states, the inputs, the parameters and t."""

    kind: Literal["equations"] = "equations"
    states: Names
    inputs: Names
    dynamics: list[str | float] = Field(description="The rate of each state.")
    parameters: Values = Field(default_factory=dict)

    def build(self, context: Context) -> Plant:
        lists = {
            "plant.states": self.states,
            "plant.inputs": self.inputs,
            "plant.parameters": self.parameters,
        }
        names = check_names(lists)
        if len(self.dynamics) != len(self.states):
            cause = (
                f"It has {count(len(self.dynamics), 'expression')} for {count(len(self.states), 'state')}."
            )
            raise ScenarioError("plant.dynamics", cause, "Give the rate of each state, in their order.")
        rates = [parse(text, names, f"plant.dynamics[{k}]") for k, text in enumerate(self.dynamics)]

        def rate(t: SX, x: SX, u: SX, p: Symbols) -> SX:
            values = {**p, **dict(zip(names, ca.vertsplit(ca.vertcat(t, x, u)), strict=False))}
            return ca.vertcat(*(each(values) for each in rates))

        return Equations(rate, self.states, self.inputs, _parameters(self.parameters, context))


class LinearTable(Options):
    """x' = A x + B u. Either matrix may be a list with one matrix per agent."""

    kind: Literal["linear"] = "linear"
    A: Matrix | list[list[list[float]]]
    B: Matrix | list[list[list[float]]] = Field(description="A row per state. A flat list is one column.")
    states: Names | None = None
    inputs: Names | None = None

    def build(self, context: Context) -> Plant:
        A, B = np.atleast_2d(array(self.A, "plant.A")), array(self.B, "plant.B")
        B = B.reshape(-1, 1) if B.ndim < 2 else B
        n, m = A.shape[-1], B.shape[-1]
        if A.shape[-2] != n or not 1 <= n <= limits.SIGNALS:
            raise ScenarioError(
                "plant.A", f"It is {size(A)}.", f"Make it square, with 1 to {limits.SIGNALS} rows."
            )
        if B.shape[-2] != n or not 1 <= m <= limits.SIGNALS:
            fix = f"Give it a row for each state, and 1 to {limits.SIGNALS} columns, one for each input."
            raise ScenarioError("plant.B", f"It is {size(B)}, and A has {count(n, 'row')}.", fix)
        for key, names, wanted in (("plant.states", self.states, n), ("plant.inputs", self.inputs, m)):
            if names and len(names) != wanted:
                raise ScenarioError(key, f"It has {count(len(names), 'name')}.", f"Give {wanted}.")
        plant = Linear(
            _matrices(A, context, "plant.A"), _matrices(B, context, "plant.B"), self.states, self.inputs
        )
        return _distinct(plant)


class FunctionTable(Options):
    """A NumPy function, from Python only. Names or counts that are left out are worked out."""

    kind: Literal["function"] = "function"
    function: Callable[..., Any]
    states: Names | Count | None = None
    inputs: Names | Count | None = None
    parameters: Values = Field(default_factory=dict)
    constants: InstanceOf[Constants] | None = None

    def build(self, context: Context) -> Plant:
        states = self.states or context.states
        if not states:
            raise ScenarioError("plant.states", "It is missing.", "Give their names, or how many there are.")
        parameters = _parameters(self.parameters, context)
        return _distinct(FunctionPlant(self.function, states, self.inputs, parameters, self.constants))


def _parameters(values: Mapping[str, float | list[float]], context: Context) -> Parameters:
    return {
        name: per_agent(value, context.agents, f"plant.parameters.{name}") for name, value in values.items()
    }


def _matrices(values: Array, context: Context, key: str) -> Array | PerAgent:
    if values.ndim == 3 and len(values) != context.agents:
        cause = f"The list is {len(values)} long, for {count(context.agents, 'agent')}."
        raise ScenarioError(key, cause, "Give one matrix for all, or one per agent.")
    return PerAgent(values) if values.ndim == 3 else values


def _distinct(plant: Plant) -> Plant:
    """The plant, unless two of its signals share a label."""
    labels = (*plant.states, *plant.inputs)
    for index, label in enumerate(labels):
        if label in labels[:index]:
            raise ScenarioError("plant", f"Two signals are named {quote(label)}.", "Rename one.")
    return plant
