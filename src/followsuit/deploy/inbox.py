"""A node's messages: which of them count, and how they reach the law."""

from collections.abc import Sequence

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.deploy.layout import NodeLayout
from followsuit.deploy.program import NodeProgram, finite
from followsuit.deploy.status import Count
from followsuit.deploy.wire import HEADER, Wire
from followsuit.engine.arithmetic import remainder
from followsuit.engine.program import Assign, Edges, If, LaneTable, Load, Statement, Store
from followsuit.engine.tape import stack
from followsuit.laws.trace import Channel, Trace
from followsuit.simulation.loops.folding import Folding, Heard
from followsuit.simulation.loops.receiver import Receiver
from followsuit.simulation.timing import SLACK


def slots(wire: Wire, node_layout: NodeLayout) -> dict[int, int]:
    """Where each sender's slot starts in the port `inbox`. It holds a flag, and then the message."""
    first, size = 1 + wire.size(0), 1 + wire.size(1)
    return {0: 0} | {sender: first + k * size for k, sender in enumerate(node_layout.followers)}


class Incoming:
    """What comes from the leader, or from the follower of an edge slot."""

    def __init__(self, table: LaneTable, channels: Sequence[Channel], extrapolate: bool) -> None:
        self.receiver = Receiver(table, channels, extrapolate)
        self.weight, self.filled, self.fate = table.field(), table.field(), table.field()
        self.names = table.field(len(HEADER) - 1)
        self.known, self.quiet = self.receiver.known, self.receiver.silence
        """Whether it was ever heard, and for how long since then its edge has been on without a message."""


class Inbox:
    """`open` takes in what has arrived, and `receive` then gives the law the results of one round."""

    def __init__(self, node_program: NodeProgram, example: NodeLayout, wire: Wire, trace: Trace) -> None:
        self.node_program, self.wire, self.trace = node_program, wire, trace
        table, links = node_program.table, example.links
        self.folding = Folding(table, trace, trace.channels)
        self.leader = Incoming(table, wire.spoken, links.extrapolate)
        self.follower = Incoming(table.edges, wire.sent, links.extrapolate)
        self.lifetime = node_program.own(lambda node_layout: node_layout.setup.lifetime)
        self.window = self.lifetime + links.longest_delay + 2 * links.clock_error
        """A stamp further than this from the node's own time is not believed."""
        self.counts = table.field(len(Count))
        self.heard, self.least_quiet, self.most_quiet = table.field(), table.field(), table.field()
        """Whether anyone was ever heard. The shortest silence among those, and the longest of a follower."""
        self.deaf = ca.logic_and(self.heard, self.least_quiet > self.lifetime)

        self.mail = node_program.port("inbox", lambda s: max(slots(wire, s).values()) + 1 + self._longest())
        counts, weights = (
            node_program.port("counts", len(Count)),
            node_program.array(lambda s: s.weights.ravel()),
        )
        row = self._phase(example) * node_program.own(lambda node_layout: node_layout.weights.shape[1])
        sender = node_program.on_edges(lambda node_layout: node_layout.followers)
        start = node_program.on_edges(
            lambda node_layout: [slots(wire, node_layout)[k] for k in node_layout.followers]
        )
        from_follower = [
            Load(self.follower.weight, weights, row + 2 + table.edges.position),
            *self._take(self.follower, sender, start),
            Assign((self.most_quiet, ca.fmax(self.most_quiet, self.follower.quiet))),
        ]
        self.open: list[Statement] = [
            Load(self.counts, counts, 0),
            Load(stack(table.adopt(trace.degree), self.leader.weight), weights, row),
            Assign((self.least_quiet, ca.inf), (self.most_quiet, 0)),
            *self._take(self.leader, SX(0), SX(0)),
            Edges(table, from_follower),
            Store(counts, 0, self.counts),
        ]

    def _longest(self) -> int:
        return max(self.wire.size(0), self.wire.size(1))

    def _phase(self, example: NodeLayout) -> SX:
        """Which graph is in force, by the node's own clock."""
        ends = np.cumsum([phase.duration for phase in example.system.phases])
        if len(ends) < 2:
            return SX(0)
        time = remainder(self.node_program.t + SLACK * example.dt, SX(ends[-1]))
        return ca.sum1(time >= ends[:-1])

    def _take(self, line: Incoming, sender: SX, start: SX) -> list[Statement]:
        t, now, receiver = self.node_program.t, self.node_program.now, line.receiver
        stamp, last = receiver.incoming[0], receiver.held[0]
        named = ca.logic_and(line.names[0] == float(self.wire.tag), line.names[1] == sender)
        fate = SX(Count.ACCEPTED.value)
        for count, condition in (  # The last that holds decides.
            (Count.STALE, ca.logic_or(ca.logic_and(line.known, stamp < last), stamp < t - self.window)),
            (Count.EARLY, stamp > t + self.window),
            (Count.REPEATED, ca.logic_and(line.known, stamp == last)),
            (Count.MALFORMED, ca.logic_not(ca.logic_and(named, finite(receiver.incoming)))),
            (Count.FOREIGN, line.weight == 0),
        ):
            fate = ca.if_else(condition, count.value, fate)
        accept = [
            receiver.accept(SX(1), now, self.lifetime),
            receiver.break_silence(SX(1)),
            Assign((self.heard, 1)),
        ]
        arrival: list[Statement] = [
            Store(self.mail, start, 0),
            Load(stack(line.names, receiver.incoming), self.mail, start + 1),
            Assign((line.fate, fate)),
            Assign((self.counts, self.counts + (line.fate == np.arange(len(Count))))),
            If(line.fate == Count.ACCEPTED.value, accept),
        ]
        return [
            receiver.wait(line.weight, self.node_program.clock.dt),
            Load(line.filled, self.mail, start),
            If(line.filled, arrival),
            receiver.drop(line.weight),
            Assign(
                (
                    self.least_quiet,
                    ca.if_else(line.known, ca.fmin(self.least_quiet, line.quiet), self.least_quiet),
                ),
            ),
        ]

    def receive(self, round_: int) -> list[Statement]:
        def heard(line: Incoming) -> Heard:
            return line.receiver.heard([], line.weight, self.node_program.now, self.node_program.t)

        return self.folding.statements(round_, heard(self.leader), heard(self.follower))

    def initialise(self) -> list[Statement]:
        """Sets the memory on the edges, once `open` has found their weights."""
        return self.folding.initialise(self.leader.weight, self.follower.weight)
