"""The leader and the groups as fields of a program."""

from collections.abc import Callable
from functools import partial

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.program import Assign, Body, Statement
from followsuit.engine.tape import stack
from followsuit.laws.trace import Channel, Trace
from followsuit.network.implied import Implied
from followsuit.parameters import Array
from followsuit.simulation.equations import LeaderEquations, Name
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.mean import Mean
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.setup import Setup
from followsuit.simulation.structure import Structure


class LeaderTrack:
    """The leader in the hub. `values` are its state's derivatives up to `order`, at `t` and `point`."""

    def __init__(self, wiring: Wiring, equations: LeaderEquations, order: int, count: int = 1) -> None:
        """The state holds that of each of `count` leaders in turn."""
        hub, size, self.count = wiring.hub, equations.z.numel(), count
        self.y = wiring.shared(lambda setup: setup.leader_start, size)
        self.t, self.point = hub.field(), hub.field(size)
        piece = hub.field(equations.piece.numel())

        def entries(name: Name, setup: Setup) -> Array:
            return setup.leader_values[name].ravel()[equations.used[name]]

        own = [wiring.shared(partial(entries, name), len(used)) for name, used in equations.used.items()]
        values = [equations.state]
        for _ in range(order):
            values.append(equations.derivative(values[-1]))
        old = stack(equations.t, equations.z, equations.piece, *equations.symbols.values())
        self.rate, self.values = ca.substitute(
            [equations.rate, ca.densify(stack(*values))], [old], [stack(self.t, self.point, piece, *own)]
        )
        self.derivatives = ca.vertsplit(hub.field(self.values.numel()), equations.state.numel())
        self.state = self.derivatives[0]
        self.look_up: Body = []
        if pieces := equations.pieces:
            table = pieces.padded()
            self.look_up = [pieces.load(piece, wiring.buffer(lambda _: (table, 1)), self.t, {})]

    def evaluate(self, time: SX) -> Body:
        """Sets `derivatives` from `y`."""
        values = Assign((stack(*self.derivatives), self.values))
        return [Assign((self.t, time), (self.point, self.y)), *self.look_up, values]

    def says(self, trace: Trace, channel: Channel, time: SX) -> SX:
        """The leader's part of a channel, with a column for each leader."""
        return ca.horzcat(*(self.bound(channel.leader, trace, time, k) for k in range(self.count)))

    def each(self, order: int = 0) -> SX:
        """A derivative of the state, with a column for each leader."""
        return ca.reshape(self.derivatives[order], -1, self.count)

    def bound(self, value: SX, trace: Trace, time: SX, leader: int = 0) -> SX:
        """An expression of the trace's symbols for the leader, in this track's fields."""
        old = stack(trace.leader_time, *trace.leader_state.values())
        return ca.substitute(value, old, stack(time, *(self.each(k)[:, leader] for k in trace.leader_state)))


def _implied(setup: Setup) -> Implied:
    assert setup.system.implied is not None
    return setup.system.implied


class GroupFields:
    """One group: its table, with the law's and the plant's symbols as fields.

    The plant is evaluated at `x`, which is the law's measurement too if that is `exact`. Its agents should
    be at `leader` plus `offset`, and hear from node 0 the leaders' values times `mix`.
    """

    def __init__(
        self, wiring: Wiring, index: int, structure: Structure, followed: LeaderTrack, mean: Mean | None
    ) -> None:
        self.wiring, self.index, self.table = wiring, index, wiring.tables[index]
        self.equations = equations = structure.groups[index]
        table, trace, self.truth, self.followed = self.table, equations.trace, equations.truth, followed
        self.trace = trace
        self.exact = (
            not (structure.sensor_noise or structure.encoders)
            and equations.measured.numel() == equations.x.numel()
            and bool(ca.is_equal(equations.measured, equations.x))
        )
        self.number = self.own(lambda setup: np.arange(1.0, setup.system.graph.agents + 1))

        def entries(name: Name, setup: Setup) -> Array:
            value = setup.groups[index].values[name]
            return value.reshape(len(value), -1)[:, equations.used[name]]

        for name, symbols in equations.symbols.items():
            if name in structure.per_agent[index]:
                wiring.own(index, partial(entries, name), symbols)
            else:
                wiring.shared(partial(entries, name), symbols)

        # The metrics need the offset by the true time, less the lag. A law has it by its own clock.
        self.lag = wiring.shared(lambda setup: setup.lag) if structure.lagged else None
        self.offset = followed.bound(equations.offset, self.truth, self.truth.t)
        self.mix, self.shares = SX(1), SX(1)
        if followed.count > 1:
            self.mix = self.own(lambda setup: np.asarray(setup.system.graph.mix), followed.count)
        if structure.implied:
            self.shares = self.own(lambda setup: _implied(setup).shares, followed.count)
        self.leader = (mean.value if mean else followed.each()) @ self.shares
        self._mean, self._fit = mean, self.own(lambda setup: _implied(setup).fit) if mean else None
        for symbols in (
            trace.t,
            self.truth.t,
            trace.lane,
            *trace.sensed.values(),
            *trace.fields,
            *self.truth.fields,
        ):
            table.adopt(symbols)
        for buffer, array in (trace.tables | self.truth.tables).items():
            wiring.buffer(partial(lambda array, _: (array, 1), array), buffer)
        for buffer, size in trace.stores.items():
            wiring.buffer(partial(self._store, size), buffer)

    def _store(self, size: int, layout: Layout) -> tuple[Array, int]:
        return np.zeros(size * layout.padded[self.index] + layout.width), 1

    def own(self, get: Callable[[Setup], Array], field: int | SX = 1, *, kept: bool = False) -> SX:
        """A field for numbers with a row for every agent of the network."""
        return self.wiring.own(self.index, lambda s: get(s)[s.groups[self.index].agents], field, kept=kept)

    def at(self, time: SX, skew: SX | float = 0) -> list[Statement]:
        """Sets the true time and the agent's clock. Every pass over the group starts with this."""
        clocks = Assign(
            (self.truth.t, ca.fmax(time - self.lag, 0) if self.lag is not None else time),
            (self.trace.t, time + skew),
            (self.trace.lane, self.table.position),
        )
        return [clocks, *self.truth.statements(0)]

    def initialise(self) -> list[Statement]:
        """Sets the law's memory from the first measurement."""
        return [
            *self.trace.statements(0, pure=True),
            *(Assign((m.symbols, m.initial)) for m in self.trace.memory.values()),
        ]

    def shared(self, x: SX) -> SX:
        """What the agents compare, at the true state x."""
        return ca.substitute(self.equations.shared, self.equations.x, x)

    def add_to_mean(self, x: SX) -> list[Statement]:
        mean, gap = self._mean, self.shared(x) - self.offset
        return [mean.add(gap, self.shares, self._fit, self.equations.wrapped)] if mean else []

    @property
    def target(self) -> SX:
        """Of the shared signals."""
        return self.leader[: self.offset.numel()] + self.offset

    def arrays(self, x: SX, u: SX) -> dict[str, SX]:
        """What a sample holds. Outputs that are the leading states are not stored twice."""
        shared = self.equations.shared
        mapped = shared.numel() > x.numel() or not ca.is_equal(shared, self.equations.x[: shared.numel()])
        return {"states": x, "inputs": u, **({"shared": self.shared(x)} if mapped else {})}

    def metrics(self, t: SX, x: SX, u: SX, error: SX, watched: SX) -> SX:
        """The values of the scenario's own metrics."""
        own = self.equations
        if not own.metrics:
            return stack()
        old = stack(own.t, own.x, own.u, own.leader, own.local_error, own.watched)
        values = ca.substitute(stack(*own.metrics.values()), old, stack(t, x, u, self.leader, error, watched))
        return self.followed.bound(values, self.truth, self.truth.t)

    def state_cost(self, error: SX) -> SX:
        return ca.bilin(self.equations.p["agent"]["Q"], error, error)

    def input_cost(self, u: SX) -> SX:
        return ca.bilin(self.equations.p["agent"]["R"], u, u)
