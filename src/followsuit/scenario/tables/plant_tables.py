"""The `[plant]` tables other than those of arms."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field, InstanceOf, ValidationInfo, model_validator

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Array, Parameters, PerAgent, rows
from followsuit.phrases import count, quote, size, suggest
from followsuit.plants.arm import Arm
from followsuit.plants.drive import Drive
from followsuit.plants.elastic_arm import driven
from followsuit.plants.equations import Equations
from followsuit.plants.function import Constants, FunctionPlant
from followsuit.plants.linear import LinearPlant
from followsuit.plants.plant import Plant, Symbols
from followsuit.scenario.arrays import Matrix, array, per_agent
from followsuit.scenario.context import Context
from followsuit.scenario.expressions import check_names, parse
from followsuit.scenario.tables.common_plant import PlantTable

Names = Annotated[list[str], Field(min_length=1, max_length=limits.SIGNALS)]
Count = Annotated[int, Field(ge=1, le=limits.SIGNALS)]
Values = Annotated[dict[str, float | list[float]], Field(description="Each a number, or one per agent.")]


class EquationsTable(PlantTable):
    """x' = dynamics, written in the states, the inputs, the parameters and t."""

    kind: Literal["equations"] = "equations"
    states: Names
    inputs: Names
    dynamics: list[str | float] = Field(description="The rate of each state.")
    parameters: Values = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _named_as_the_plant(cls, table: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        labels = getattr(info.context, "labels", None) or ()
        table = dict(zip(("states", "inputs"), map(list, labels), strict=False)) | table
        # A model may do without equations, and an identified plant brings its own.
        if (labels or "identified" in table) and isinstance(table.get("states"), list):
            return {"dynamics": [0.0] * len(table["states"])} | table
        return table

    def equations(self, context: Context) -> Plant:
        parameters = _parameters(self.parameters, context)
        return from_expressions("plant", self.dynamics, self.states, self.inputs, parameters)


def from_expressions(
    table: str,
    dynamics: list[str | float],
    states: Sequence[str],
    inputs: Sequence[str],
    parameters: Parameters,
) -> Plant:
    """Errors name the keys of `table`."""
    lists = {"states": states, "inputs": inputs, "parameters": parameters}
    names = check_names({f"{table}.{key}": names for key, names in lists.items()})
    if len(dynamics) != len(states):
        cause = f"It has {count(len(dynamics), 'expression')} for {count(len(states), 'state')}."
        raise ScenarioError(f"{table}.dynamics", cause, "Give the rate of each state, in their order.")
    rates = [parse(text, names, f"{table}.dynamics[{k}]") for k, text in enumerate(dynamics)]

    def rate(t: SX, x: SX, u: SX, p: Symbols) -> SX:
        values = {**p, **dict(zip(names, ca.vertsplit(ca.vertcat(t, x, u)), strict=False))}
        return ca.vertcat(*(each(values) for each in rates))

    return Equations(rate, states, inputs, parameters)


class LinearTable(PlantTable):
    """x' = A x + B u. Either matrix may be a list with one matrix per agent."""

    kind: Literal["linear"] = "linear"
    A: Matrix | list[list[list[float]]]
    B: Matrix | list[list[list[float]]] = Field(description="A row per state. A flat list is one column.")
    states: Names | None = None
    inputs: Names | None = None

    def equations(self, context: Context) -> Plant:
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
        plant = LinearPlant(
            _matrices(A, context, "plant.A"), _matrices(B, context, "plant.B"), self.states, self.inputs
        )
        return _distinct(plant if self.states or self.inputs else _labelled(plant, context))


class FunctionTable(PlantTable):
    """A NumPy function, from Python only. Names or counts that are left out are worked out."""

    kind: Literal["function"] = "function"
    function: Callable[..., Any]
    states: Names | Count | None = None
    inputs: Names | Count | None = None
    parameters: Values = Field(default_factory=dict)
    constants: InstanceOf[Constants] | None = None

    def equations(self, context: Context) -> Plant:
        usual_states, usual_inputs = context.labels or (None if self.outputs else context.states, None)
        states, inputs = self.states or usual_states, self.inputs or usual_inputs
        if not states:
            raise ScenarioError("plant.states", "It is missing.", "Give their names, or how many there are.")
        parameters = _parameters(self.parameters, context)
        plant = FunctionPlant(self.function, states, inputs, parameters, self.constants)
        return _distinct(plant if isinstance(self.states, list) else _labelled(plant, context))


class ObjectTable(PlantTable):
    """A `Plant`, from Python only. `parameters` replaces those of its parameters that are numbers."""

    kind: Literal["object"] = "object"
    object: InstanceOf[Plant]
    drive: Drive | None = None
    parameters: Values = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _with_own_parameters(cls, table: dict[str, Any]) -> dict[str, Any]:
        plant, given = table.get("object"), table.get("parameters", {})
        if not isinstance(plant, Plant) or not isinstance(given, dict):
            return table
        numbers = {name: v for name, v in plant.parameters.items() if rows(v).ndim == 1}
        if unknown := [name for name in given if name not in numbers]:
            key = f"plant.parameters.{unknown[0]}"
            raise ScenarioError(key, "The plant has no such number.", suggest(unknown[0], numbers))
        finite = {name: v for name, v in numbers.items() if np.isfinite(rows(v)).all()}
        own = {
            name: (rows(v) if isinstance(v, PerAgent) else rows(v)[0]).tolist() for name, v in finite.items()
        }
        return {**table, "parameters": own | given}

    def equations(self, context: Context) -> Plant:
        for kind in ("states", "inputs"):
            names = getattr(self.object, kind, 0)
            if isinstance(names, int) or (isinstance(names, str) and len(names) != 1):
                cause = f"{type(self.object).__name__}.{kind} must be a tuple of names."
                raise ScenarioError("plant", cause, 'A single name needs a comma, as in ("a",).')
        plant = self.object.with_parameters(_parameters(self.parameters, context)).changed(model=None)
        for name, value in plant.parameters.items():
            if isinstance(value, PerAgent):
                per_agent(list(rows(value)), context.agents, f"plant.parameters.{name}")
        if self.drive is not None:
            if not isinstance(plant, Arm):
                raise ScenarioError("plant.drive", "Only arms have drives.", "Remove it.")
            plant = driven(plant, self.drive)
        return _labelled(plant, context)


def _labelled(plant: Plant, context: Context) -> Plant:
    """A model that does not name its signals takes its plant's names, if it has as many."""
    states, inputs = context.labels or ((), ())
    fits = (len(states), len(inputs)) == (len(plant.states), len(plant.inputs))
    return plant.changed(states=states, inputs=inputs) if fits else plant


def _parameters(values: Mapping[str, float | list[float]], context: Context) -> Parameters:
    own = {name: per_agent(v, context.agents, f"plant.parameters.{name}") for name, v in values.items()}
    return dict.fromkeys(context.terms, 0.0) | own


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
