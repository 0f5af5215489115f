"""Links with a rate, a delay, loss and outages."""

from collections.abc import Mapping, Sequence
from functools import partial

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import remainder, wrap
from followsuit.engine.machine import aligned
from followsuit.engine.program import Assign, If, Load, Random, Statement, Store, Table
from followsuit.engine.tape import stack
from followsuit.laws.trace import Channel
from followsuit.network.conditions import Links
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.clock import Clock, Stream
from followsuit.simulation.loops.mailbox import Heard, Mailbox, split
from followsuit.simulation.loops.members import Part
from followsuit.simulation.loops.topology import Neighbours
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.setup import Setup
from followsuit.simulation.structure import LinkStructure
from followsuit.simulation.timing import SLACK


class Receiver:
    """One sender's last message, which counts until it expires: its stamp, then each channel's value."""

    def __init__(self, table: Table, channels: Sequence[Channel], extrapolate: bool) -> None:
        self.channels, rows = channels, 1 + sum(channel.value.numel() for channel in channels)
        self.incoming, self.held, self.expiry = table.field(rows), table.field(rows), table.field()
        self.slopes = {c.name: table.field(c.value.numel()) for c in channels if c.smooth and extrapolate}

    def accept(self, arrived: SX, now: SX, lifetime: SX) -> Assign:
        span = self.incoming[0] - self.held[0]
        changes = split((self.incoming - self.held)[1:, 0], self.channels)
        changes = {channel.name: wrap(changes[channel.name], channel.wrapped) for channel in self.channels}
        known = ca.logic_and(now < self.expiry, span > 0)
        slopes = ((slope, ca.if_else(known, changes[name] / span, 0)) for name, slope in self.slopes.items())
        return Assign((self.held, self.incoming), (self.expiry, now + lifetime), *slopes, where=arrived)

    def heard(self, body: list[Statement], weight: SX, now: SX, clock: SX) -> Heard:
        """`now` counts from the start, and `clock` is what the stamps are compared with."""
        values = split(self.held[1:, 0], self.channels)
        values |= {name: values[name] + (clock - self.held[0]) * slope for name, slope in self.slopes.items()}
        return Heard(body, values, ca.if_else(now < self.expiry, weight, 0))


def _links(setup: Setup) -> Links:
    return setup.system.links or Links()


def _cut(setup: Setup) -> Array:
    """Which edges each outage cuts: (outage, edge)."""
    graph = setup.system.graph
    keys, nodes = graph.senders * (graph.agents + 1) + graph.receivers, np.array([graph.agents + 1, 1])
    cut = [
        np.isin(keys, keys if o.edges is None else np.reshape(o.edges, (-1, 2)) @ nodes)
        for o in _links(setup).outages
    ]
    return np.reshape(cut, (-1, len(keys))).astype(float)


def _cut_from_leader(setup: Setup) -> Array:
    """(agent, outage)"""
    graph, cut = setup.system.graph, _cut(setup)
    found = np.zeros((graph.agents, len(cut)))
    found[graph.receivers[graph.senders == 0] - 1] = cut[:, graph.senders == 0].T
    return found


class LinkedMailbox(Mailbox):
    """Every tick's messages stay in a ring for the delay. Only some are sent, and some of those lost."""

    header = 1

    def __init__(
        self,
        wiring: Wiring,
        neighbours: Mapping[Part, Neighbours],
        channels: Mapping[Part, Sequence[Channel]],
        says: Mapping[str, SX],
        clock: Clock,
        links: LinkStructure,
    ) -> None:
        super().__init__(wiring, neighbours, channels, says)
        self.clock, self.extrapolate, self.outages = clock, links.extrapolate, links.outages
        self.generations = wiring.number(self.depth)
        self.delay = wiring.shared(lambda s: s.timing.delay)
        self.share = wiring.shared(
            lambda s: min(1.0, (_links(s).rate or np.inf) * (s.system.sample_time or 0))
        )
        self.loss = wiring.shared(lambda s: _links(s).loss)
        self.lifetime = wiring.shared(lambda s: _links(s).lifetime(s.system.sample_time or 0))
        self.begins = wiring.shared(lambda s: [o.start for o in _links(s).outages], self.outages)
        self.ends = wiring.shared(lambda s: [o.end or np.inf for o in _links(s).outages], self.outages)
        self.due, self.oldest, self.newest, self.next = (wiring.hub.field() for _ in range(4))
        self.out = wiring.hub.field(self.outages)

        spoken = {c.name: c for own in channels.values() for c in own if c.name in says}
        self.spoken = [[c for _, c in sorted(spoken.items()) if c.round == r] for r in range(self.rounds)]
        self.leader_rows = [1 + sum(c.value.numel() for c in own) for own in self.spoken]
        self.leader_buffers = [wiring.buffer(partial(self._leader_memory, rows)) for rows in self.leader_rows]
        self.width = wiring.number(lambda layout: layout.width)
        self.receivers: dict[tuple[Part, int, bool], Receiver] = {}

    def depth(self, layout: Layout) -> int:
        return 2 + max(setup.timing.delay for setup in layout.setups)

    def _leader_memory(self, rows: int, layout: Layout) -> tuple[Array, int]:
        return aligned(self.depth(layout), rows, layout.width), layout.width

    def _leader_index(self, round_: int, generation: SX) -> SX:
        return generation * self.leader_rows[round_] * self.width + self.wiring.hub.position

    def rewind(self) -> list[Statement]:
        """For the hub: makes the next first round belong to the clock's present tick."""
        return [Assign((self.next, remainder(self.clock.tick, self.generations)))]

    def send(self, part: Part, round_: int) -> list[Statement]:
        return self.store(part, round_, self.newest if round_ else self.next, part.trace.t)

    def deliver(self) -> list[Statement]:
        tick, time = self.clock.tick, self.clock.t + SLACK * self.clock.dt
        sent = tick - self.delay
        new = ca.floor(sent * self.share + SLACK) > ca.floor((sent - 1) * self.share + SLACK)
        body: list[Statement] = [
            Assign(
                (self.due, ca.logic_and(sent >= 0, new)),
                (self.oldest, remainder(sent, self.generations)),
                (self.newest, self.next),
                (self.next, remainder(tick + 1, self.generations)),
                (self.out, ca.logic_and(self.begins <= time, time < self.ends)),
            )
        ]
        for round_, (buffer, spoken) in enumerate(zip(self.leader_buffers, self.spoken, strict=True)):
            message = stack(self.clock.t, *(self.says[channel.name] for channel in spoken))
            body.append(Store(buffer, self._leader_index(round_, self.newest), message, dense=True))
        return body

    def from_leader(self, part: Part, round_: int) -> Heard:
        receiver = self.receivers[part, round_, True] = Receiver(
            part.table, self.spoken[round_], self.extrapolate
        )
        load = Load(receiver.incoming, self.leader_buffers[round_], self._leader_index(round_, self.oldest))
        cut = part.own(_cut_from_leader, self.outages)
        return self._hear(part, receiver, load, SX(0), self.neighbours[part].pinning, cut)

    def from_neighbour(self, part: Part, round_: int) -> Heard:
        receiver = Receiver(part.table.edges, self.sent(part, round_), self.extrapolate)
        self.receivers[part, round_, False], near = receiver, self.neighbours[part]
        load = Load(receiver.incoming, self.buffers[round_], self.start(round_, self.oldest) + near.source)
        cut = self.wiring.on_edges(part.index, _cut, self.outages)
        return self._hear(part, receiver, load, near.sender, near.weight, cut)

    def _hear(self, part: Part, receiver: Receiver, load: Load, sender: SX, weight: SX, cut: SX) -> Heard:
        clock, chance = self.clock, part.table.field()
        draw = Random(chance, [clock.seed, Stream.LOSS, sender, part.number, clock.tick])
        open_ = ca.logic_and(weight > 0, ca.logic_not(ca.dot(cut, self.out)))
        arrived = ca.logic_and(ca.logic_and(self.due, open_), chance >= self.loss)
        body: list[Statement] = [
            If(ca.logic_and(self.due, open_), [draw, load, receiver.accept(arrived, clock.t, self.lifetime)]),
            Assign((receiver.expiry, ca.if_else(weight > 0, receiver.expiry, 0))),
        ]
        return receiver.heard(body, weight, clock.t, part.trace.t)
