"""What a law can see and do."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import casadi as ca
from casadi import SX

from followsuit.engine.program import Body, Buffer, walk
from followsuit.engine.storage import reads
from followsuit.engine.tape import column, keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.trace import Channel, Memory, Step, Trace
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant, Symbols

VELOCITY_POLE = 0.78
"""The double pole, per tick, of the filter that estimates velocities from angles: 250 rad/s at 1 kHz."""


class LeaderView:
    """What the leader knows when it writes its part of a message."""

    def __init__(self, trace: Trace, size: int) -> None:
        self.t, self._known, self._size = trace.leader_time, trace.leader_state, size

    def __call__(self, order: int = 0) -> SX:
        """Its state, or a derivative of it."""
        return self._known.setdefault(order, SX.sym(f"leader{order}", self._size))


FromLeader: TypeAlias = Callable[[LeaderView], Any]


class Agent:
    """One agent at one instant, as CasADi columns. It reaches the others only through messages."""

    def __init__(
        self,
        trace: Trace,
        plant: Plant,
        parameters: Symbols,
        plant_parameters: Symbols,
        offset: SX,
        path: tuple[Path, Symbols] | None = None,
    ) -> None:
        self.trace, self._offset, self._path = trace, offset, path
        self.t = trace.t
        """Its own clock (s)."""
        self.dt = trace.dt
        """The sample time (s), or None under continuous feedback."""
        self.degree = trace.degree
        """l_ii + b_i."""
        self.parameters = parameters
        """What `Law.parameters` returned."""
        self.plant, self.plant_parameters = plant, plant_parameters
        self.measures_velocity = trace.measurement.numel() == len(plant.states)
        """False for an arm that has encoders alone."""

    @cached_property
    def x(self) -> SX:
        """Its measured state. With encoders alone, the velocities are estimates."""
        measured = self.trace.measurement
        if self.measures_velocity or self.dt is None:
            return measured
        predicted, last = self.memory("_angle", measured), self.memory("_velocity", 0 * measured)
        surprise = measured - predicted
        velocity = last + (1 - VELOCITY_POLE) ** 2 / self.dt * surprise
        self.update("_angle", predicted + (1 - VELOCITY_POLE**2) * surprise + self.dt * velocity)
        self.update("_velocity", velocity)
        return stack(measured, velocity)

    @cached_property
    def offset(self) -> SX:
        """Its place in the formation: it should be at the leader's state plus this."""
        if self._path is None:
            return self._offset
        return stack(*self.offsets(self.t, len(self.plant.states) // self.plant.tracked - 1))

    def offsets(self, time: SX, order: int) -> list[SX]:
        """The offset of the tracked signals at a time of the leader's, and its derivatives up to `order`."""
        fixed = self._offset[: self.plant.tracked]
        if self._path is None:
            return [fixed, *[SX.zeros(fixed.shape)] * order]
        path, p = self._path
        if path.pieces:
            p, buffer = {**p, "piece": self.field(path.pieces.size)}, Buffer()
            self.trace.tables[buffer] = path.pieces.padded()
            self.run([path.pieces.load(p["piece"], buffer, time, p)], [p["piece"]], pure=True)
        value, *rates = path.derivatives(time, p, order)
        return [fixed + value, *rates]

    @cached_property
    def error(self) -> SX:
        """The local error e_i = Σ a_ij (x_i - x_j) + b_i (x_i - x_0), with the offsets taken off."""
        return self.exchange(
            "difference", self.x - self.offset, lambda leader: leader(), "state", True
        ).result

    def model(self, u: SX) -> SX:
        """dx/dt under the input u, as far as the controller knows the plant."""
        return self.plant.model(self.t, self.x, column(u), self.plant_parameters)

    def affine(self) -> tuple[SX, SX]:
        """f(x) and g(x) of the model x' = f + g u."""
        u = SX.sym("u", len(self.plant.inputs))
        rate = self.model(u)
        g = ca.jacobian(rate, u)
        if ca.depends_on(g, u):
            cause = "This law needs x' = f(x) + g(x) u, and the plant is not affine in its input."
            raise ScenarioError("plant", cause, "Make the input a state, and its rate the new input.")
        return ca.substitute(rate, u, SX.zeros(u.shape)), g

    def memory(self, name: str, initial: Any = 0.0) -> SX:
        """State of the law's own, shaped like `initial`, which may use the first measurement."""
        start = column(initial)
        if name in self.trace.memory or self.trace.round_of(start):
            cause = f"The memory '{name}' is declared twice, or starts from a message."
            raise ScenarioError(
                "controller", cause, "Declare it once, from numbers or the agent's own state."
            )
        symbols = self.trace.memory.setdefault(name, Memory(SX.sym(name, start.numel()), start)).symbols
        rows, columns = (start.numel(), 1) if isinstance(initial, list | tuple) else SX(initial).shape
        return ca.reshape(symbols, columns, rows).T

    def rate(self, name: str, value: Any) -> None:
        """Sets how fast a memory changes. Under sampling it takes one Euler step a tick."""
        self.trace.memory[name].rate = self._shaped(name, value)

    def update(self, name: str, value: Any) -> None:
        """Sets a memory's value at the next tick."""
        if self.dt is None:
            cause = f"The law updates '{name}' at every tick, but feedback is continuous."
            raise ScenarioError(
                "controller", cause, "Set `sampled = True` in its class, or use `agent.rate`."
            )
        self.trace.memory[name].update = self._shaped(name, value)

    def _shaped(self, name: str, value: Any) -> SX:
        found, memory = column(value), self.trace.memory.get(name)
        if memory is None or memory.symbols.numel() != found.numel():
            cause = f"The law has no memory '{name}' of {found.numel()} numbers."
            raise ScenarioError("controller", cause, "Declare it, in that shape, with `agent.memory`.")
        return found

    def show(self, name: str, value: Any) -> None:
        """Adds a signal to the result. Every memory is there already."""
        self.trace.shown[name] = column(value)

    def disagreement(self, value: Any, leader: FromLeader | None = None) -> SX:
        """Sends `value`, and gives Σ a_ij (v_i - v_j), plus b_i (v_i - v_0) if `leader` gives v_0."""
        return self.exchange("difference", value, leader).result

    def neighbour_sum(self, value: Any, leader: FromLeader | None = None) -> SX:
        """Sends `value`, and gives Σ a_ij v_j, plus b_i v_0 if `leader` gives v_0."""
        return self.exchange("sum", value, leader).result

    def neighbour_total(self, value: Any) -> SX:
        """Sends `value`, and gives Σ v_j over the agents that are heard, whatever the weights."""
        return self.exchange("total", value, None).result

    def neighbour_mean(self, value: Any, leader: FromLeader | None = None) -> SX:
        """`neighbour_sum` over the weights of those that are heard, or zero if none is."""
        channel = self.exchange("sum", value, leader)
        return ca.if_else(channel.weight > 0, channel.result / channel.weight, 0)

    def leader(self, order: int = 0) -> SX:
        """The leader's state, or a derivative. Every agent that uses this must be pinned."""
        unheard = self.x - self.offset if order == 0 else SX.zeros(len(self.plant.states))
        return self.exchange("leader", unheard, lambda leader: leader(order), f"leader {order}", True).result

    def exchange(
        self, kind: Any, value: Any, leader: FromLeader | None, name: str | None = None, smooth: bool = False
    ) -> Channel:
        """Adds a `Channel` to the agent's message. One that has a name is added only once."""
        trace, sent = self.trace, column(value)
        if known := [channel for channel in trace.channels if channel.name == name]:
            return known[0]
        own = None if leader is None else column(leader(LeaderView(trace, len(self.plant.states))))
        if own is not None and own.numel() != sent.numel():
            cause = f"The agents send {sent.numel()} numbers where the leader sends {own.numel()}."
            raise ScenarioError("controller", cause, "Make the two the same length.")
        name = name or f"message {len(trace.channels)}"
        result, weight = SX.sym(name, sent.numel()), SX.sym("weight")
        channel = Channel(name, kind, sent, own, result, weight, trace.round_of(sent), smooth)
        trace.channels.append(channel)
        trace.known_in |= dict.fromkeys(keys(stack(result, weight)), channel.round + 1)
        return channel

    def field(self, size: int = 1) -> SX:
        """Symbols for `run` to write. They start at zero and keep their values."""
        self.trace.fields.append(SX.sym("field", size))
        return self.trace.fields[-1]

    def run(self, body: Body, outputs: Sequence[SX], *, pure: bool = False) -> None:
        """Runs engine statements once a tick, for what needs a loop or an index. They write `outputs`."""
        known = self.trace.known_in
        round_ = max((known.get(key, 0) for statement in walk(body) for key in reads(statement)), default=0)
        self.trace.steps.append(Step(body, round_, pure))
        known |= dict.fromkeys(keys(stack(*outputs)), round_)
