"""The keys that every kind of `[plant]` has."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from casadi import SX
from pydantic import AllowInfNan, Field, NonNegativeFloat

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.phrases import count, listing, quote, suggest
from followsuit.plants.plant import NOISE, Plant
from followsuit.scenario.arrays import array
from followsuit.scenario.context import Context
from followsuit.scenario.expressions import Expression, check_names, names_in, parse

Limit = Annotated[float, AllowInfNan()]


class PlantTable(Options):
    model: Any = Field(None, description="What the controller believes: a table of the keys that differ.")
    identified: str | dict[str, Any] | None = Field(None, description="An identified model's file or table.")
    outputs: dict[str, str] | None = Field(
        None, min_length=1, max_length=limits.SIGNALS, description="What the agents agree on, by name."
    )
    angles: list[str] = Field(default=[], description="The states or outputs whose errors wrap at ±π.")
    input_limit: Limit | list[Limit] | list[list[Limit]] | None = Field(
        None, description="A number, one for each input, or a row [low, high] for each."
    )
    disturbance: list[str | float] | None = Field(
        None,
        description="An expression for each state, added to its rate. For an arm, a torque for each joint.",
    )
    noise: NonNegativeFloat | list[NonNegativeFloat] = Field(
        0.0, description="The intensity of white noise on the rate of each state."
    )

    @abstractmethod
    def equations(self, context: Context) -> Plant:
        """The plant, before the keys here are applied."""

    def disturbed(self, plant: Plant) -> Sequence[str]:
        """What each expression of `disturbance` acts on."""
        return plant.states

    def as_identified(self, plant: Plant, context: Context) -> Plant:
        if self.identified is None:
            return plant
        from followsuit.identification.model_file import KEY, fitted_plant

        if context.terms:
            raise ScenarioError(
                KEY, "An identified model has no coupling terms.", "Remove it, or [coupling]."
            )
        return fitted_plant(plant, self.identified, context.read, context.agents)

    def build(self, context: Context) -> Plant:
        plant = self.as_identified(self.equations(context), context)
        if context.terms:
            taken = {*plant.states, *plant.inputs, *getattr(self, "parameters", ()), *(self.outputs or ())}
            if clash := sorted(taken.intersection(context.terms)):
                cause = f"The plant has the name {quote(clash[0])} already."
                raise ScenarioError(f"coupling.terms.{clash[0]}", cause, "Give the term another name.")
            plant = plant.with_parameters(dict.fromkeys(context.terms, 0.0))
        if self.outputs or self.disturbance is not None:
            names = tuple(plant.named(SX.sym("x", len(plant.states)), plant.constants()))
            if self.outputs:
                own = [name for name in names if name not in context.terms]
                plant = plant.changed(output_map=output_map(self.outputs, own, plant, "plant.outputs"))
            if self.disturbance is not None:
                plant = plant.changed(disturbance=self._disturbance(plant, ("t", *names)))
        if self.angles:
            plant = plant.changed(angles=self._angles(plant))
        if self.input_limit is not None:
            plant = plant.with_input_limits(*self._input_limits(plant))
        if np.any(self.noise):
            plant = plant.with_parameters({NOISE: self._noise(plant)})
        return plant

    def _disturbance(self, plant: Plant, names: tuple[str, ...]) -> tuple[Expression, ...]:
        key, given, wanted = "plant.disturbance", self.disturbance or [], self.disturbed(plant)
        if len(given) != len(wanted):
            fix = f'Give one each for {listing(wanted)}, and "0" for none.'
            raise ScenarioError(key, f"It has {count(len(given), 'expression')}.", fix)
        return tuple(parse(text, names, key) for text in given)

    def _angles(self, plant: Plant) -> tuple[str, ...]:
        """A state and an output that are the same signal are both angles if either is."""
        known = dict.fromkeys([*plant.states, *plant.outputs])
        for name in self.angles:
            if name not in known:
                cause = f"There is no state or output {quote(name)}."
                raise ScenarioError("plant.angles", cause, suggest(name, known))
        pairs = [(name, text.strip()) for name, text in (self.outputs or {}).items() if text.strip() in known]
        twins = [name for pair in pairs if not set(pair).isdisjoint(self.angles) for name in pair]
        return tuple(dict.fromkeys([*self.angles, *twins]))

    def _input_limits(self, plant: Plant) -> tuple[Array, Array]:
        key, inputs = "plant.input_limit", len(plant.inputs)
        given = array(self.input_limit, key)
        if given.shape in ((), (inputs,)):
            low, high = -given, given
        elif given.shape in ((inputs, 2), (1, 2)) or (given.shape == (2,) and inputs == 1):
            low, high = given.T
        else:
            fix = (
                f"Give one number for all, or a number or a row [low, high] each for {listing(plant.inputs)}."
            )
            raise ScenarioError(key, f"It does not fit {count(inputs, 'input')}.", fix)
        if not np.all(low < high):
            name = plant.inputs[int(np.argmin(low < high))]
            fix = "Give a size above zero, or rows [low, high], as in [[0, 20], [-1, 1]]."
            raise ScenarioError(key, f"It leaves the input {name} no room.", fix)
        return low, high

    def _noise(self, plant: Plant) -> Array:
        states = len(plant.states)
        if isinstance(self.noise, list) and len(self.noise) not in (states, len(plant.measured)):
            fix = f"Give one number for all, or one each for {listing(plant.measured)}."
            raise ScenarioError("plant.noise", f"It has {count(len(self.noise), 'number')}.", fix)
        given = np.full(len(plant.measured), self.noise) if np.ndim(self.noise) == 0 else np.array(self.noise)
        return np.pad(given, (0, states - len(given)))


def output_map(given: dict[str, str], names: Sequence[str], plant: Plant, key: str) -> dict[str, Expression]:
    """Each output as a function of `names`. One may share its name only with the state that it is."""
    check_names({key: given})
    for name, text in given.items():
        if used := [word for word in names_in(text) if word in ("t", *plant.inputs)]:
            fix = "Write it in the states and parameters. To use an input or the time, make a state of it."
            raise ScenarioError(f"{key}.{name}", f"An output cannot use {used[0]}.", fix)
        if name in (*plant.states, *plant.inputs) and text.strip() != name:
            cause = f"The plant has a signal {quote(name)} already, and this output is something else."
            raise ScenarioError(f"{key}.{name}", cause, "Give the output a name of its own.")
    return {name: parse(text, names, f"{key}.{name}") for name, text in given.items()}
