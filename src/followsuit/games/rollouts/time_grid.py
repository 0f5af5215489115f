"""The steps of RK4 that a rollout takes, as numbers and inside a kernel."""

import math
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.machine import Machine
from followsuit.engine.program import Assign, LaneTable, Program
from followsuit.parameters import Array, Indices

RAMP = 16
T = TypeVar("T")


def _time(k: T, step: T, ramp: T) -> T:
    return step * k * k / (k + ramp + 1e-300)  # type: ignore[operator]


@dataclass(frozen=True)
class TimeGrid:
    """Step k ends at step · k² / (k + ramp), so the steps lengthen towards `step`. The first ones follow
    the quick modes that a start excites, and the later ones need only be stable.

    The running cost is weighted by exp(emphasis (t / horizon)²). That weight is flat at first, so it
    hurries the slow modes and leaves the quick ones at their optimum.
    """

    step: float
    steps: int
    emphasis: float = 0.0
    ramp: float = RAMP

    @classmethod
    def over(cls, horizon: float, step: float, ramp: float = RAMP) -> Self:
        """The grid that ends at `horizon`, with steps of at most `step`."""
        even = horizon / step
        steps = max(math.ceil(even / 2 + math.sqrt(even**2 / 4 + even * ramp)), 4)
        return cls(horizon / _time(steps, 1.0, ramp), steps, ramp=ramp)

    @property
    def horizon(self) -> float:
        return _time(self.steps, self.step, self.ramp)

    def halved(self) -> Self:
        """With two steps in place of each."""
        return replace(self, step=self.step / 2, steps=2 * self.steps, ramp=2 * self.ramp)

    def times(self, steps: Indices) -> Array:
        return _time(steps.astype(float), np.array(self.step), np.array(self.ramp))

    def weights(self, steps: Indices) -> Array:
        return np.exp(self.emphasis * (self.times(steps) / self.horizon) ** 2)


class StageCounter:
    """Counts the stages of RK4 in the hub, so that one copy of a kernel serves all four.

    `timing` must come before each stage. `backwards`, the first step begins at the horizon.
    """

    def __init__(self, program: Program, *, backwards: bool = False) -> None:
        hub = program.hub
        self.settings, self.stage, self.index = hub.field(5), hub.field(), hub.field()
        longest, self.steps, emphasis, ramp, discount = ca.vertsplit(self.settings)
        self.first, self.last = self.stage < 0.5, self.stage > 2.5
        self.within = ca.floor((self.stage + 1) / 2) / 2
        """How far into the step the stage lies."""
        self.horizon = _time(self.steps, longest, ramp)
        self.time, self.weight = hub.field(), hub.field()
        """Of the stage. The weight is the running cost's."""
        self.share, self.reach = hub.field(), hub.field()
        """The stage's part in an integral, and how far into the step the next stage lies, in seconds."""
        self.next_time, self.step_end = hub.field(), hub.field()

        ends = self.index + ca.DM([0, 1])
        begin, end = ca.vertsplit(_time(ca.fmax(self.steps - ends, 0) if backwards else ends, longest, ramp))
        length, time = ca.fabs(end - begin), begin + self.within * (end - begin)
        onward = ca.if_else(self.stage > 1.5, 1, 0.5)
        self.timing = Assign(
            (self.time, time),
            (self.weight, ca.exp(emphasis * (time / ca.fmax(self.horizon, 1e-300)) ** 2 - discount * time)),
            (self.share, length / 3 - length / 6 * (self.first + self.last)),
            (self.reach, onward * length),
            (self.next_time, begin + onward * (end - begin)),
            (self.step_end, end),
        )

    def write(self, machine: Machine, grid: TimeGrid, discount: float) -> None:
        machine.write(self.settings, np.c_[[grid.step, grid.steps, grid.emphasis, grid.ramp, discount]])

    def count(self) -> Assign:
        return Assign((self.stage, (self.stage + 1) * (1 - self.last)), (self.index, self.index + self.last))

    def advance(self, table: LaneTable, point: SX, rate: SX) -> tuple[Assign, Assign]:
        """Statements that take `point` as the start, and that move it to the next stage."""
        base, total = table.field(point.numel()), table.field(point.numel())
        summed = total + self.share * rate
        ahead = ca.if_else(self.last, summed, base + self.reach * rate)
        moved = Assign((total, summed), (point, ahead), (base, ca.if_else(self.last, summed, base)))
        return Assign((base, point), (total, point)), moved
