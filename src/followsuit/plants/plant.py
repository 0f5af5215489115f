"""What every plant provides. The true plant and the model that a controller believes are both plants."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.arithmetic import between
from followsuit.engine.mistakes import column_from
from followsuit.engine.packing import constants
from followsuit.engine.tape import stack
from followsuit.errors import ScenarioError
from followsuit.parameters import Array, Indices, Parameters, PerAgent, rows, select
from followsuit.phrases import count

Symbols: TypeAlias = Mapping[str, SX]
Expression: TypeAlias = Callable[[Symbols], SX]
"""A function of the values of the names that it uses."""

LIMITS, NOISE, GAIN, SHAKE = "input limits", "process noise", "input gain", "input shaking"
"""Parameters that any plant may have. The space keeps them apart from the names that users choose."""


class Units(NamedTuple):
    """Of the outputs, the inputs and the inputs' rates. Empty where they are not known."""

    position: str = ""
    effort: str = ""
    effort_rate: str = ""

    @classmethod
    def of_joints(cls, sliding: Sequence[bool]) -> "Units":
        """Of an arm, from whether each joint is prismatic."""
        kinds = [("m", "N", "N/s") if slides else ("rad", "N m", "N m/s") for slides in sorted(set(sliding))]
        return cls(*map(" or ".join, zip(*kinds, strict=True)))


class Plant(ABC):
    """The base class for one agent's equations, x' = dynamics(t, x, u, p), written in CasADi.

    A subclass sets `states`, `inputs` and perhaps `parameters`, and writes `dynamics`.

    Attributes:
        states: The names of the states.
        inputs: The names of the inputs.
        parameters: Values by name: each a number, a vector, a matrix or a `PerAgent`. Changing them does
            not recompile, except that an entry which is zero for every agent is compiled as a constant.
    """

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    parameters: Parameters = MappingProxyType({})
    angles: tuple[str, ...] = ()
    """The states and outputs whose errors wrap at ±π."""
    output_map: Mapping[str, Expression] | None = None
    """Each output, in the names of `named`. Without it, the outputs are the leading states."""
    disturbance: tuple[Expression, ...] = ()
    """What `disturbed` adds to the rate, in `t` and the names of `named`."""
    model: "Plant | None" = None
    """What a controller is told in place of this plant, unless the scenario says otherwise."""

    derivatives_in_state: ClassVar[int] = 0
    """How many derivatives of the default outputs follow them in the state: 1 for an arm's (q, q')."""

    @abstractmethod
    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        """The rate of each state, as a column or a list.

        Write friction with `casadi.sign`, so that the integrator can recognise sticking.

        Args:
            t: The time (s).
            x: The state, as a column of symbols.
            u: The input, as a column of symbols.
            p: The symbols for each of `parameters`, by name.
        """

    def disturbed(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        """The rate of an agent. A leader that follows the plant has `dynamics` alone."""
        rate = rate_of(self, t, x, u, p)
        return rate + self.disturbances(t, x, p) if self.disturbance else rate

    def delivered(self, t: SX, u: SX, p: Symbols) -> SX:
        """What the actuators make of the input u. `SHAKE` has a sine's amplitude and frequency for each."""
        u = p[GAIN] * u if GAIN in p else u
        return u + p[SHAKE][:, 0] * ca.sin(p[SHAKE][:, 1] * t) if SHAKE in p else u

    def disturbances(self, t: SX, x: SX, p: Symbols) -> SX:
        values = {**self.named(x, p), "t": t}
        return stack(*(term(values) for term in self.disturbance))

    @property
    def measured(self) -> tuple[str, ...]:
        """What sensors read. These are the states of the controller's model, and lead the plant's own."""
        return tuple(self.states)

    def measure(self, x: SX, p: Symbols) -> SX:
        return x[: len(self.measured)]

    def reduced(self) -> "Plant":
        """The plant as a controller can know it: with the measured signals as its only states."""
        return self

    def plausible(self) -> list[Self]:
        """For a fitted model: copies with other parameters, which its logs do not rule out."""
        return []

    @property
    def encoded(self) -> int:
        """How many of the measured signals encoders can read."""
        return 0

    @property
    def shared(self) -> tuple[str, ...]:
        """What agents compare in their local errors: the outputs, then `shared_rates` derivatives of them."""
        return tuple(self.output_map) if self.output_map else self.measured

    @property
    def shared_rates(self) -> int:
        return 0 if self.output_map else self.derivatives_in_state

    def share(self, x: SX, p: Symbols) -> SX:
        if not self.output_map:
            return x[: len(self.shared)]
        values = self.named(x, p)
        return stack(*(output(values) for output in self.output_map.values()))

    @property
    def outputs(self) -> tuple[str, ...]:
        """What should follow the leader."""
        return self.shared[: len(self.shared) // (1 + self.shared_rates)]

    def output(self, x: SX, p: Symbols) -> SX:
        return self.share(x, p)[: len(self.outputs)]

    @property
    def wrapped(self) -> tuple[int, ...]:
        """The rows of the shared signals that are angles."""
        return tuple(row for row, name in enumerate(self.shared) if name in self.angles)

    @property
    def units(self) -> Units:
        return Units()

    @property
    def least_scales(self) -> tuple[float, ...]:
        """The integrator measures each state's error against at least this. By default the run decides."""
        return ()

    def named(self, x: SX, p: Symbols) -> dict[str, SX]:
        """What an expression may name, besides time and the inputs."""
        numbers = {name: value for name, value in p.items() if value.is_scalar() and " " not in name}
        return numbers | dict(zip(self.states, ca.vertsplit(x), strict=True))

    def signals(self, x: SX, p: Symbols) -> dict[str, SX]:
        """`named`, and the shared signals."""
        return self.named(x, p) | dict(zip(self.shared, ca.vertsplit(self.share(x, p)), strict=True))

    def input_limits(self, p: Symbols) -> tuple[SX, SX] | None:
        """The lowest and the highest value of each input, if any is limited."""
        return (p[LIMITS][:, 0], p[LIMITS][:, 1]) if LIMITS in p else None

    def limited(self, u: SX, p: Symbols) -> SX:
        limits = self.input_limits(p)
        return u if limits is None else between(u, *limits)

    def with_input_limits(self, low: ArrayLike, high: ArrayLike) -> Self:
        limits = np.column_stack([np.full(len(self.inputs), end, dtype=float) for end in (low, high)])
        return self.with_parameters({LIMITS: limits if np.isfinite(limits).any() else None})

    def tool(self, y: SX, p: Symbols) -> SX | None:
        """At the outputs y, a point in a frame that all agents share, if they work on one object."""
        return None

    def state_bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest value that a drawn start may have, for each state."""
        endless = np.full(len(self.states), np.inf)
        return -endless, endless

    def whole_state(self, measured: Array) -> Array:
        """The states (agent, state) that go with these measured signals, (agent, signal)."""
        return measured

    def value(self, name: str) -> Array:
        """A parameter's numbers (the first agent's, if they differ)."""
        return rows(self.parameters[name])[0]

    def constants(self) -> Symbols:
        """The parameters as constant expressions, to pass as `p` outside a run."""
        return constants(self.parameters)

    def select(self, agents: Indices) -> Self:
        """The same plant, with the parameters of these agents only."""
        return self.changed(parameters=select(self.parameters, agents))

    def with_parameters(self, changes: Mapping[str, ArrayLike | PerAgent | None]) -> Self:
        """A copy with these parameters set, or removed with None."""
        merged = {**self.parameters, **changes}
        return self.changed(parameters={name: value for name, value in merged.items() if value is not None})

    def changed(self, **attributes: Any) -> Self:
        """A copy with these attributes."""
        plant = copy.copy(self)
        vars(plant).update(attributes)
        return plant


def rate_of(plant: Plant, t: SX, x: SX, u: SX, p: Symbols) -> SX:
    """What the plant's `dynamics` returns, as a column. Explains the usual mistakes in writing it."""
    name = f"{type(plant).__name__}.dynamics"
    rate = column_from("plant", name, plant.dynamics, t, x, u, p)
    if rate.numel() != len(plant.states):
        cause = f"{name} gives {count(rate.numel(), 'value')} for {count(len(plant.states), 'state')}."
        fix = "Return the rate of each state. A parameter with a value for each agent needs fs.PerAgent(...)."
        raise ScenarioError("plant", cause, fix)
    return rate
