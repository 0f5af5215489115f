"""A derivative array, with the numbers of the agents that it is to hold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from followsuit.engine.packing import Packed
from followsuit.laws.feedforward.derivative_array import ArrayShape
from followsuit.laws.feedforward.model import SymbolicModel
from followsuit.laws.feedforward.solver import Solver, solver_of
from followsuit.laws.feedforward.targets import Targets
from followsuit.laws.law import Design
from followsuit.parameters import Array, Indices
from followsuit.plants.plant import Plant


@dataclass(frozen=True, eq=False)
class Problem:
    """`values`, which are the model's parameters, `directions` and `levels` have a row for each agent."""

    plant: Plant
    model: SymbolicModel
    values: Array
    targets: Targets
    shape: ArrayShape
    directions: Array
    levels: Array
    closure: Array
    exact: bool = True
    """Whether the array's solution is a motion of the model, and not just near one."""

    @classmethod
    def of(cls, design: Design) -> Self:
        """With all outputs held, and the depth that is enough if those give the whole state."""
        plant, agents = design.plant, len(design.agents)
        values, shape = Packed(plant.parameters, agents).values.T, tuple(range(len(plant.outputs)))
        unused = np.zeros((agents, 0, len(plant.states))), np.zeros((agents, 0)), np.zeros(0)
        return cls(
            plant,
            SymbolicModel.of(plant),
            values,
            Targets(design),
            ArrayShape(2 + plant.shared_rates, shape),
            *unused,
        )

    def reshaped(self, **changes: Any) -> Self:
        return replace(self, shape=self.shape._replace(**changes))

    @property
    def n(self) -> int:
        return len(self.plant.states)

    @property
    def m(self) -> int:
        return len(self.plant.inputs)

    @property
    def everyone(self) -> Indices:
        return np.arange(len(self.values))

    @property
    def whole(self) -> bool:
        """Whether the target gives the whole state."""
        return not self.plant.output_map and len(self.shape.held) == len(self.plant.outputs)

    @property
    def nonlinear(self) -> bool:
        return any(self.model.array_slopes.varies_with[:-1])

    @property
    def solver(self) -> Solver:
        return solver_of(self.model, self.shape)

    def known(self, agents: Indices, count: int | None = 1) -> Array:
        """The solver's, at the first `count` times, with the agents running fastest. No step is taken."""
        targets = self.targets.sample(agents, self.shape.depth, count)
        times = np.repeat(self.targets.times[:count], len(agents))
        stepping = np.zeros((len(times), 1 + len(self.shape.integrated)))
        rest = np.tile(self.fixed(agents), (len(targets), 1))
        return np.column_stack([times, stepping, targets.reshape(len(times), -1), rest])

    def fixed(self, agents: Indices) -> Array:
        """The last columns of `known`, which do not change."""
        directions = self.directions[agents].reshape(len(agents), -1)
        closure = np.tile(self.closure, (len(agents), 1))
        return np.hstack([directions, self.levels[agents], closure, self.values[agents]])

    def stepped(self, known: Array, states: Array, step: float) -> Array:
        """`known`, for a step of the zero dynamics from these states."""
        known = known.copy()
        known[:, 1], known[:, 2 : 2 + len(self.shape.integrated)] = (
            step,
            states[:, list(self.shape.integrated)],
        )
        return known

    def anywhere(self, size: int) -> Array:
        """A point with nothing special about it, at which ranks are those that hold almost everywhere."""
        point = np.random.default_rng(0).uniform(0.2, 0.9, (1, size))
        if np.isnan(self.model.array_slopes(point[:, : self.n + self.m], 0.0, self.values[:1])).any():
            point[:, : self.n] += self.targets.design.initial[0]
        return point

    def slopes(self, points: Array) -> Array:
        """[A B; C 0] of the first agents, at their states and the array's inputs."""
        return np.nan_to_num(self.model.array_slopes(points, 0.0, self.values[: len(points)]))

    @cached_property
    def usual_slopes(self) -> Array:
        return self.slopes(self.anywhere(self.n + self.m))[0]

    @property
    def positions(self) -> Indices:
        """The states that no rate depends on."""
        return np.flatnonzero(~self.usual_slopes[: self.n, : self.n].any(axis=0))
