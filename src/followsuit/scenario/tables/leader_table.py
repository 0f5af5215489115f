"""The `[leader]` table."""

from collections.abc import Callable
from typing import Any, ClassVar

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from followsuit.engine.numpy_tracing.tracing import compare, trace
from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Parameters, PerAgent, rows
from followsuit.phrases import count, listing, size, suggest
from followsuit.plants.arm import Arm
from followsuit.plants.leader import FreeLeader, Leader, Trajectory
from followsuit.plants.plant import Plant
from followsuit.scenario.arrays import Matrix, array, positions, whole_states
from followsuit.scenario.context import Context
from followsuit.scenario.expressions import check_names, parse
from followsuit.scenario.recordings import read_path
from followsuit.scenario.validation import one_of

_PATH = "leader.trajectory"


class LeaderTable(Options):
    """What the agents follow. Give one of state, trajectory and file."""

    sources: ClassVar = ("state", "trajectory", "file")
    state: list[float] | None = Field(None, description="Its start. It follows the plant with zero input.")
    trajectory: list[str | float] | SkipJsonSchema[Callable[..., Any]] | None = Field(
        None, description="Expressions of t: the angles for arms, else the whole state."
    )
    file: str | None = Field(None, description="A CSV file: the time, then the columns of a trajectory.")
    smoothing: float | None = Field(None, gt=0, description="Seconds between the knots of the file's spline.")
    parameters: dict[str, Matrix] = Field(
        default_factory=dict, description="Its own values of the plant's, or names for the trajectory."
    )

    def build(self, plant: Plant, context: Context) -> Leader:
        source = one_of(self, "leader", *self.sources)
        if self.file is not None:
            if self.parameters:
                raise ScenarioError("leader.parameters", "A recorded path has no parameters.", "Remove them.")
            signals = len(positions(plant))
            path = read_path(context, "leader.file", self.file, plant, signals, 1, self.smoothing)
            return Trajectory.along(path, angles=isinstance(plant, Arm))
        if self.smoothing is not None:
            raise ScenarioError("leader.smoothing", "It applies only to a file.", "Remove it.")
        if source == "trajectory":
            return self._trajectory(plant)
        if isinstance(plant, Arm) and plant.under_gravity:
            fix = 'Give its angles over time instead, as in trajectory = ["0.3 * sin(t)", "0.5"].'
            raise ScenarioError("leader.state", "An arm with no torque would fall under gravity.", fix)
        start = whole_states(np.array(self.state), plant, "leader.state")
        return FreeLeader(plant, start, self._values(plant))

    def states(self) -> int | None:
        """How many states the table implies, for a plant that is not an arm."""
        if callable(self.trajectory):
            return self._traced().numel_out()
        return len(self.state or self.trajectory or ())

    def _values(self, plant: Plant) -> Parameters:
        """The plant's parameters, with the mean of those that are per agent, then the leader's own."""
        values = {
            k: rows(v).mean(axis=0) if isinstance(v, PerAgent) else v for k, v in plant.parameters.items()
        }
        for name, given in self.parameters.items():
            key = f"leader.parameters.{name}"
            if name not in values:
                raise ScenarioError(key, "The plant has no such parameter.", suggest(name, values))
            own, usual = array(given, key), np.asarray(values[name], dtype=float)
            if own.squeeze().shape != usual.squeeze().shape:
                raise ScenarioError(key, f"It is {size(own)}.", f"Make it {size(usual)}, like the plant's.")
            values[name] = own.reshape(usual.shape)
        return values

    def _trajectory(self, plant: Plant) -> Leader:
        for name, value in self.parameters.items():
            if isinstance(value, list):
                raise ScenarioError(f"leader.parameters.{name}", "It is a list.", "Use a number.")
        if callable(self.trajectory):
            traced = self._traced()
            compare(self.trajectory, [0.0123], traced(0.0123).full().ravel(), _PATH)
            length, path = traced.numel_out(), lambda t, p: traced(t)
        else:
            names = check_names({"leader.parameters": self.parameters})
            parts = [parse(text, names, f"{_PATH}[{k}]") for k, text in enumerate(self.trajectory or ())]
            length, path = len(parts), lambda t, p: ca.vertcat(*(part({**p, "t": t}) for part in parts))
        wanted = positions(plant)
        if length != len(wanted):
            raise ScenarioError(
                _PATH, f"It has {count(length, 'value')}.", f"Give one each for {listing(wanted)}."
            )
        return Trajectory(path, angles=isinstance(plant, Arm), parameters=self.parameters)

    def _traced(self) -> ca.Function:
        assert callable(self.trajectory)
        t = SX.sym("t")
        return ca.Function("path", [t], [trace(self.trajectory, [t], _PATH)])
