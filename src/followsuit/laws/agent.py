"""What a law can see and do."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from typing import Any, TypeAlias

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.program import Buffer
from followsuit.engine.tape import column, keys, stack
from followsuit.errors import ScenarioError
from followsuit.laws.edge import Edge, measure_silence, memory_for, shaped_like
from followsuit.laws.events import Events
from followsuit.laws.leader_samples import HORIZON, LeaderSamples
from followsuit.laws.trace import Memory, Trace
from followsuit.phrases import quote, suggest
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
    """What `Law.control` sees: one agent at one instant, as CasADi columns.

    It reaches other agents only through messages. Its `plant` is the controller's model, never the true
    plant.
    """

    def __init__(
        self,
        trace: Trace,
        plant: Plant,
        parameters: Symbols,
        plant_parameters: Symbols,
        offset: SX,
        path: tuple[Path, Symbols] | None = None,
        leader_labels: Sequence[str] = (),
    ) -> None:
        self._leader_labels = leader_labels or plant.shared
        self._events, self._names = Events(self), (f"message {k}" for k in count())
        self._leaders: dict[int, SX] = {}
        self.trace, self._offset, self._path = trace, offset, path
        self.t = trace.t
        """Its own clock (s)."""
        self.dt: Any = trace.dt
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

    @property
    def path(self) -> Path | None:
        """What moves its offset, if anything does."""
        return self._path[0] if self._path else None

    def _followed(self, time: SX, order: int) -> list[SX]:
        """The leader's signals that the offset follows. Until it is heard, they are at their start."""
        assert self._path is not None
        (path, p), samples = self._path, self.samples
        rows = [samples.rows.index(row) for row in path.follows]
        value, *rates = (each[rows] for each in samples.carried(samples.ahead(time, HORIZON), order))
        return [ca.if_else(samples.heard, value, p["leader's start"]), *rates]

    @cached_property
    def samples(self) -> LeaderSamples:
        """Of the leader's outputs, then of whatever else the offsets follow."""
        rows = [*range(len(self.plant.outputs)), *(self._path[0].follows if self._path else ())]
        return LeaderSamples(self.trace, list(dict.fromkeys(rows)), len(self._leader_labels))

    @cached_property
    def error(self) -> SX:
        """The local error e_i = Σ a_ij (y_i - y_j) + b_i (y_i - y_0), with the offsets taken off."""
        return self.state_edge.disagreement()

    @cached_property
    def state_edge(self) -> Edge:
        """The edge on which the shared signals come in, with the offsets taken off."""
        return self._edge("state", self.placed, lambda leader: leader(), True)

    @property
    def placed(self) -> SX:
        """What it shares, less its offset: the value that should equal the leader's."""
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
        return shaped_like(symbols, initial)

    def rate(self, name: str, value: Any) -> None:
        """Sets how fast a memory changes. Under sampling it takes one Euler step a tick."""
        memory_for(self.trace.memory, name, value, "agent").rate = column(value)

    def update(self, name: str, value: Any) -> None:
        """Sets a memory's value at the next tick."""
        if self.dt is None and not self.trace.needs_ticks:
            cause = f"The law updates '{name}' at every tick, but feedback is continuous."
            raise ScenarioError(
                "controller", cause, "Set `sampled = True` in its class, or use `agent.rate`."
            )
        memory_for(self.trace.memory, name, value, "agent").update = column(value)

    def show(self, name: str, value: Any) -> None:
        """Adds a signal to the result. Every memory is there already."""
        self.trace.shown[name] = column(value)

    def hear(self, value: Any, leader: FromLeader | None = None, when: Any = None) -> Edge:
        """Sends `value`, and gives the edge on which the neighbours' values of it come in.

        `leader` gives what the leader sends, if it takes part. With `when`, a new value is sent only at the
        first tick and when that condition holds. `when` may be a function of the value that was last sent.
        """
        name = next(self._names)
        if when is None:
            return self._edge(name, value, leader)
        held = self._events.held(name, value, when)
        edge = self._edge(name, held, leader and (lambda view: stack(column(leader(view)), view.t)))
        edge.age, edge.value, edge.sent = self.t - edge.value[-1], edge.value[:-1], held[:-1]
        return edge

    def sense(self, *names: str) -> Edge:
        """The edge on which a sensor reads how far each neighbour's named signals are above the agent's own.

        No link is involved, so nothing is late or lost. The leader takes part if it has those signals.
        """
        known = dict.fromkeys([*self.plant.states, *self.plant.outputs])
        for name in names or ("",):
            if name not in known:
                cause = f"The law senses {quote(name)}, which is no state or output."
                raise ScenarioError("controller", cause, suggest(str(name), known))
        own = stack(*(self.trace.sensed.setdefault(name, SX.sym(name)) for name in names))
        labels, leader = list(self._leader_labels), None
        if set(names) <= set(labels):
            leader = self.trace.leader(0, len(labels))[[*map(labels.index, names)]]
        channel = self.trace.add_channel(next(self._names), own, leader, sensed=True)
        edge = Edge(self.trace, channel)
        edge.value = wrap(edge.value - own, [k for k, name in enumerate(names) if name in self.plant.angles])
        return edge

    def nearby(self, value: Any) -> Edge:
        """The edge on which the values of the agents within `nearby.range` come in, never late or lost."""
        channel = self.trace.add_channel(next(self._names), column(value), None, sensed=True, nearby=True)
        return Edge(self.trace, channel)

    def disagreement(self, value: Any, leader: FromLeader | None = None) -> SX:
        """Sends `value`, and gives Σ a_ij (v_i - v_j), plus b_i (v_i - v_0) if `leader` gives v_0."""
        return self.hear(value, leader).disagreement()

    def neighbour_sum(self, value: Any, leader: FromLeader | None = None) -> SX:
        """Sends `value`, and gives Σ a_ij v_j, plus b_i v_0 if `leader` gives v_0."""
        edge = self.hear(value, leader)
        return edge.weighted_sum(edge.value)

    def neighbour_total(self, value: Any) -> SX:
        """Sends `value`, and gives Σ v_j over the agents that are heard, whatever the weights."""
        edge = self.hear(value)
        return edge.sum(edge.value)

    def neighbour_mean(self, value: Any, leader: FromLeader | None = None) -> SX:
        """`neighbour_sum` over the sizes of the weights of those that are heard, or zero if none is."""
        edge = self.hear(value, leader)
        total, weight = edge.weighted_sum(edge.value), edge.sum(ca.fabs(edge.weight))
        return ca.if_else(weight > 0, total / weight, 0)

    def leader(self, order: int = 0) -> SX:
        """What the leader shares, or a derivative of it. Every agent that uses this must be pinned."""
        if order not in self._leaders:
            self.trace.needs_pinning = True
            edge = self._edge(f"leader {order}", stack(), lambda leader: leader(order), True)
            unheard = self.placed if order == 0 else SX.zeros(edge.value.shape)
            self._leaders[order] = edge.fold(
                unheard, lambda own: ca.if_else(edge.weight != 0, edge.value, own)
            )
        return self._leaders[order]

    @cached_property
    def silence(self) -> SX:
        """Seconds without a message: the leader's, the longest of an agent, and the shortest of anyone.

        Only edges that were once heard count, while they are in the graph. The shortest is -1 until there
        is one. On ideal links all three are zero.
        """
        self.trace.listens_for_silence = True
        symbols = SX.sym("silence", 3)
        self.trace.known_in |= dict.fromkeys(keys(symbols), 1)
        return symbols

    def _edge(self, name: str, value: Any, leader: FromLeader | None, shared: bool = False) -> Edge:
        """With `shared`, the value is of the shared signals, which are smooth and may be angles."""
        sent, view = column(value), LeaderView(self.trace, len(self._leader_labels), len(self.plant.shared))
        own = None if leader is None else column(leader(view))
        if own is not None and sent.numel() not in (own.numel(), 0 if shared else None):
            cause = f"The agents send {sent.numel()} numbers where the leader sends {own.numel()}."
            raise ScenarioError("controller", cause, "Make the two the same length.")
        wrapped = self.plant.wrapped if name in ("state", "leader 0") else ()
        return Edge(self.trace, self.trace.add_channel(name, sent, own, smooth=shared, wrapped=wrapped))

    def finish(self, relay_depth: int, heartbeat: SX) -> int:
        """Completes the message, once the law is traced. Gives the depth of its samples of the leader."""
        relays = relay_depth or "samples" in vars(self)
        if relays:
            self.samples.send(relay_depth)
        if self.trace.listens_for_silence:
            measure_silence(self.trace, self.silence)
        self._events.count(heartbeat)
        return self.samples.depth if relays else 0


def moving_offset(
    trace: Trace, path: Path, time: SX, p: Symbols, order: int, leader: Sequence[SX]
) -> list[SX]:
    """`Path.derivatives`, after a step of the trace that looks up the piece in force."""
    if path.pieces:
        p, buffer = {**p, "piece": trace.new_field(path.pieces.size)}, Buffer()
        trace.tables[buffer] = path.pieces.padded()
        trace.run([path.pieces.load(p["piece"], buffer, time, p)], [p["piece"]], pure=True)
    return path.derivatives(time, p, order, leader)
