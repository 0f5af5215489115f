"""What a law can see and do."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import casadi as ca
from casadi import SX

from followsuit.engine.program import Buffer
from followsuit.engine.tape import column, keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.leader_samples import HORIZON, Samples
from followsuit.laws.trace import Channel, Memory, Trace
from followsuit.plants.path import Path
from followsuit.plants.plant import Plant, Symbols

VELOCITY_POLE = 0.78
"""The double pole, per tick, of the filter that estimates velocities from angles: 250 rad/s at 1 kHz."""


class LeaderView:
    """What the leader knows when it writes its part of a message."""

    def __init__(self, trace: Trace, size: int, shared: int) -> None:
        self.t, self._trace, self._size, self._shared = trace.leader_time, trace, size, shared

    def __call__(self, order: int = 0) -> SX:
        """Its values of the signals that the agents share, or a derivative of them."""
        return self._trace.leader(order, self._size)[: self._shared]


FromLeader: TypeAlias = Callable[[LeaderView], Any]


class Agent:
    """One agent at one instant, as CasADi columns. It reaches the others only through messages.

    `plant` is the controller's model. `leader_size` is the length of the leader's state, if it has more than
    the agents share.
    """

    def __init__(
        self,
        trace: Trace,
        plant: Plant,
        parameters: Symbols,
        plant_parameters: Symbols,
        offset: SX,
        path: tuple[Path, Symbols] | None = None,
        leader_size: int | None = None,
    ) -> None:
        self._leader_size = leader_size or len(plant.shared)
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
    def output(self) -> SX:
        """Its outputs, by its measured state."""
        return self.plant.output(self.x, self.plant_parameters)

    @cached_property
    def offset(self) -> SX:
        """Its place in the formation: what it shares should be the leader's plus this."""
        return self._offset if self._path is None else stack(*self.offsets(self.t, self.plant.shared_rates))

    def offsets(self, time: SX, order: int) -> list[SX]:
        """The offset of the outputs at a time of the leader's, and its derivatives up to `order`."""
        fixed = self._offset[: len(self.plant.outputs)]
        if self._path is None:
            return [fixed, *[SX.zeros(fixed.shape)] * order]
        path, p = self._path
        leader = self._followed(time, order) if path.follows else []
        value, *rates = moving_offset(self.trace, path, time, p, order, leader)
        return [fixed + value, *rates]

    def _followed(self, time: SX, order: int) -> list[SX]:
        """The leader's signals that the offset follows. Until it is heard, they are at their start."""
        assert self._path is not None
        (path, p), samples = self._path, self.samples
        rows = [samples.rows.index(row) for row in path.follows]
        value, *rates = (each[rows] for each in samples.carried(samples.ahead(time, HORIZON), order))
        return [ca.if_else(samples.heard, value, p["leader's start"]), *rates]

    @cached_property
    def samples(self) -> Samples:
        """Of the leader's outputs, then of whatever else the offsets follow."""
        rows = [*range(len(self.plant.outputs)), *(self._path[0].follows if self._path else ())]
        return Samples(self.trace, list(dict.fromkeys(rows)), self._leader_size)

    @cached_property
    def error(self) -> SX:
        """The local error e_i = Σ a_ij (y_i - y_j) + b_i (y_i - y_0), with the offsets taken off."""
        return self.exchange("difference", self._placed, lambda leader: leader(), "state", True).result

    @property
    def _placed(self) -> SX:
        return self.plant.share(self.x, self.plant_parameters) - self.offset

    def model(self, u: SX) -> SX:
        """dx/dt under the input u, as far as the controller knows the plant."""
        return self.plant.disturbed(self.t, self.x, column(u), self.plant_parameters)

    def limited(self, u: SX) -> SX:
        """The input u, within the limits that the controller knows."""
        return self.plant.limited(column(u), self.plant_parameters)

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
        """What the leader shares, or a derivative of it. Every agent that uses this must be pinned."""
        unheard = self._placed if order == 0 else SX.zeros(len(self.plant.shared))
        return self.exchange("leader", unheard, lambda leader: leader(order), f"leader {order}", True).result

    def exchange(
        self, kind: Any, value: Any, leader: FromLeader | None, name: str | None = None, smooth: bool = False
    ) -> Channel:
        """Adds a `Channel` to the agent's message. One that has a name is added only once."""
        trace, sent = self.trace, column(value)
        if known := [channel for channel in trace.channels if channel.name == name]:
            return known[0]
        view = LeaderView(trace, self._leader_size, len(self.plant.shared))
        own = None if leader is None else column(leader(view))
        if own is not None and own.numel() != sent.numel():
            cause = f"The agents send {sent.numel()} numbers where the leader sends {own.numel()}."
            raise ScenarioError("controller", cause, "Make the two the same length.")
        name = name or f"message {len(trace.channels)}"
        wrapped = self.plant.wrapped if name in ("state", "leader 0") else ()
        result, weight = SX.sym(name, sent.numel()), SX.sym("weight")
        channel = Channel(name, kind, sent, own, result, weight, trace.round_of(sent), smooth, wrapped)
        trace.channels.append(channel)
        trace.known_in |= dict.fromkeys(keys(stack(result, weight)), channel.round + 1)
        return channel


def moving_offset(
    trace: Trace, path: Path, time: SX, p: Symbols, order: int, leader: Sequence[SX]
) -> list[SX]:
    """`Path.derivatives`, after a step of the trace that looks up the piece in force."""
    if path.pieces:
        p, buffer = {**p, "piece": trace.new_field(path.pieces.size)}, Buffer()
        trace.tables[buffer] = path.pieces.padded()
        trace.run([path.pieces.load(p["piece"], buffer, time, p)], [p["piece"]], pure=True)
    return path.derivatives(time, p, order, leader)
