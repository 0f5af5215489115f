"""The `[leader]` table."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from followsuit import limits
from followsuit.engine.numpy_tracing.comparing import compare
from followsuit.engine.numpy_tracing.tracing import trace
from followsuit.engine.packing import constants
from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array, Parameters, PerAgent, rows
from followsuit.phrases import count, listing, size, suggest
from followsuit.plants.arm import Arm
from followsuit.plants.leader import FreeLeader, Leader, Trajectory
from followsuit.plants.plant import Expression, Plant
from followsuit.scenario.arrays import Matrix, array, positions, with_rates
from followsuit.scenario.context import Context
from followsuit.scenario.expressions import check_names, names_in, parse
from followsuit.scenario.path_files import read_path
from followsuit.scenario.tables.common_plant import output_map
from followsuit.scenario.tables.plant_tables import Names, from_expressions
from followsuit.scenario.validation import one_of

_COMPARED = 200


class LeaderTable(Options):
    """What the agents follow. Give one of state, trajectory, pose and file."""

    sources: ClassVar = ("state", "trajectory", "pose", "file")
    state: list[float] | list[list[float]] | None = Field(
        None, description="Its start, or a row for each leader. It follows the plant, or `dynamics`."
    )
    input: list[str | float] | None = Field(
        None, description="With `state`: an expression of t and its states for each input. Default: zero."
    )
    states: Names | None = Field(None, description="With `dynamics`. Default: the plant's.")
    dynamics: list[str | float] | None = Field(
        None, description="With `state`: the rate of each of its states."
    )
    outputs: dict[str, str] | None = Field(None, description="With `state`: each output, in its own states.")
    trajectory: list[str | float] | list[list[str | float]] | SkipJsonSchema[Callable[..., Any]] | None = (
        Field(None, description="An expression of t for each output, or a row of them for each leader.")
    )
    pose: list[str | float] | SkipJsonSchema[Callable[..., Any]] | None = Field(
        None, description="With [object]: its x, y, z, roll, pitch and yaw, each an expression of t."
    )
    file: str | None = Field(None, description="A CSV file or a ROS bag, with the time and the outputs.")
    columns: list[str | int] | dict[str, str | int] | None = Field(
        None, description="The file's column of the time and of each output, by title or by number from 1."
    )
    smoothing: float | None = Field(
        None, ge=0, description="Seconds between the knots of the file's spline. 0 passes through its rows."
    )
    parameters: dict[str, Matrix] = Field(
        default_factory=dict, description="Its own values of the plant's, or names for its expressions."
    )

    @property
    def path(self) -> Sequence[Any] | Callable[..., Any] | None:
        return self.trajectory if self.pose is None else self.pose

    @property
    def _key(self) -> str:
        return "leader.trajectory" if self.pose is None else "leader.pose"

    def each(self) -> list[Self]:
        """A table for each leader. The other methods are for those."""
        for key, given in (("state", self.state), ("trajectory", self.trajectory)):
            if isinstance(given, list) and given and isinstance(given[0], list):
                if len(given) > limits.LEADERS:
                    fix = f"Use at most {limits.LEADERS}."
                    raise ScenarioError(f"leader.{key}", f"It has {count(len(given), 'leader')}.", fix)
                return [self.model_copy(update={key: row}) for row in given]
        return [self]

    def build(self, plant: Plant, context: Context) -> Leader:
        source = one_of(self, "leader", *self.sources)
        if source == "pose" and not context.holding:
            raise ScenarioError(
                "leader.pose", "It is the pose of an [object].", "Add that, or use `trajectory`."
            )
        if context.holding and source == "state" and self.dynamics is None:
            raise ScenarioError("leader.state", "The leader is the object's pose.", "Give `pose` or `file`.")
        for key in ("input", "states", "dynamics", "outputs") if source != "state" else ():
            if getattr(self, key) is not None:
                raise ScenarioError(
                    f"leader.{key}", f"It applies to `state`, not to `{source}`.", "Remove it."
                )
        if self.file is not None:
            if self.parameters:
                raise ScenarioError("leader.parameters", "A recorded path has no parameters.", "Remove them.")
            path = read_path(context, "leader.file", self.file, plant, 1, self.smoothing, self.columns)
            return Trajectory.along(path, rates=plant.shared_rates)
        for key in ("smoothing", "columns"):
            if getattr(self, key) is not None:
                raise ScenarioError(f"leader.{key}", "It applies only to a file.", "Remove it.")
        if source != "state":
            return self._trajectory(plant)
        return self._following(plant) if self.dynamics is None else self._own(plant, self.dynamics)

    def believed(self, model: Plant, leader: Leader) -> Leader:
        """The leader as a controller expects it: one that follows the plant follows the model instead."""
        if self.state is None or self.dynamics is not None:
            return leader
        known = {
            k: v for k, v in self.parameters.items() if k in model.parameters or k in self._input_names()
        }
        return self.model_copy(update={"parameters": known})._following(model)

    def size(self) -> int | None:
        """How many states the table implies, for a plant that does not say."""
        if callable(self.path):
            return self._traced().numel_out()
        return None if self.states else len(self.state or self.path or ())

    def _following(self, plant: Plant) -> Leader:
        if self.states is not None:
            raise ScenarioError(
                "leader.states", "It names the states of `dynamics`.", "Add that, or remove it."
            )
        if isinstance(plant, Arm) and plant.under_gravity and self.input is None:
            fix = 'Give its angles over time instead, as in trajectory = ["0.3 * sin(t)", "0.5"].'
            raise ScenarioError("leader.state", "An arm with no torque would fall under gravity.", fix)
        start = with_rates(np.array(self.state), plant.measured, positions(plant), "leader.state")
        return self._moving(plant, plant, plant.whole_state(start[None])[0], self._values(plant))

    def _own(self, plant: Plant, dynamics: list[str | float]) -> Leader:
        if self.input is not None:
            raise ScenarioError(
                "leader.input", "Its own dynamics have no input.", "Write it into `dynamics`."
            )
        own = from_expressions("leader", dynamics, self.states or plant.measured, (), self._numbers())
        start = with_rates(np.array(self.state), own.states, len(own.states), "leader.state")
        return self._moving(own, plant, start, own.parameters)

    def _moving(self, own: Plant, plant: Plant, start: Array, parameters: Parameters) -> Leader:
        """`own` is what the leader follows, and `plant` what the agents are."""
        names = ("t", *own.named(SX.sym("z", len(own.states)), constants(parameters)))
        rates = 0
        if self.outputs is not None or own.shared != plant.shared:
            own, rates = own.changed(output_map=self._outputs(own, plant, names[1:])), plant.shared_rates
        if self.input is None:
            return FreeLeader(own, start, parameters, rates=rates)
        if len(self.input) != len(own.inputs):
            fix = f"Give one each for {listing(own.inputs)}."
            raise ScenarioError("leader.input", f"It has {count(len(self.input), 'value')}.", fix)
        parts = [parse(text, names, f"leader.input[{k}]") for k, text in enumerate(self.input)]
        return FreeLeader(own, start, parameters, parts, rates)

    def _outputs(self, own: Plant, plant: Plant, names: tuple[str, ...]) -> Mapping[str, Expression]:
        """As given, or else its states of the outputs' names, or else the plant's own expressions."""
        key, given = "leader.outputs", self.outputs
        if given is None and set(plant.outputs) <= set(own.states):
            given = {name: name for name in plant.outputs}
        if given is None and own.states == plant.measured and plant.output_map:
            with suppress(KeyError):  # They may use the plant's parameters.
                chosen = own.changed(output_map=plant.output_map)
                chosen.share(SX.sym("z", len(own.states)), own.constants())
                return plant.output_map
        if given is None or set(given) != set(plant.outputs):
            example = ", ".join(f'{name} = "..."' for name in plant.outputs[:3])
            cause = f"The leader must give the agents' outputs, {listing(plant.outputs)}."
            raise ScenarioError(key, cause, f"Write each in the leader's states: outputs = {{ {example} }}.")
        return output_map({name: given[name] for name in plant.outputs}, names, own, key)

    def _input_names(self) -> set[str]:
        return {name for text in self.input or () for name in names_in(str(text))}

    def _values(self, plant: Plant) -> Parameters:
        """The plant's parameters, with the mean of those that are per agent, then the leader's own."""
        values = {
            k: rows(v).mean(axis=0) if isinstance(v, PerAgent) else v for k, v in plant.parameters.items()
        }
        for name, given in self.parameters.items():
            key = f"leader.parameters.{name}"
            if name not in values and name not in self._input_names():
                known = [name for name in values if " " not in name]
                raise ScenarioError(key, "The plant has no such parameter.", suggest(name, known))
            own, usual = array(given, key), np.asarray(values.get(name, 0.0), dtype=float)
            if own.squeeze().shape != usual.squeeze().shape:
                raise ScenarioError(key, f"It is {size(own)}.", f"Make it {size(usual)}, like the plant's.")
            values[name] = own.reshape(usual.shape)
        return values

    def _numbers(self) -> Parameters:
        for name, value in self.parameters.items():
            if isinstance(value, list):
                raise ScenarioError(f"leader.parameters.{name}", "It is a list.", "Use a number.")
        return self.parameters

    def _trajectory(self, plant: Plant) -> Leader:
        parameters = self._numbers()
        if callable(self.path):
            traced = self._traced()
            length, path = traced.numel_out(), lambda t, p: traced(t)
        else:
            names = check_names({"leader.parameters": parameters})
            parts = [parse(str(text), names, f"{self._key}[{k}]") for k, text in enumerate(self.path or ())]
            length, path = len(parts), lambda t, p: ca.vertcat(*(part({**p, "t": t}) for part in parts))
        if length != len(plant.outputs):
            raise ScenarioError(
                self._key, f"It has {count(length, 'value')}.", f"Give one each for {listing(plant.outputs)}."
            )
        return Trajectory(path, rates=plant.shared_rates, parameters=parameters)

    def compare(self, duration: float) -> None:
        """Refuses a function of time whose trace differs from it during the run."""
        assert callable(self.path)
        t = (
            duration * (np.arange(_COMPARED) + 0.618034) / _COMPARED
        )  # Not at round times, where paths switch.
        compare(self.path, t[:, None].tolist(), self._traced()(t[None]).full(), t, self._key)

    def _traced(self) -> ca.Function:
        assert callable(self.path)
        t = SX.sym("t")
        return ca.Function("path", [t], [trace(self.path, [t], self._key)])
