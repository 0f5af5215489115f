"""Links with a rate, a delay, jitter, loss and outages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import remainder
from followsuit.engine.machine import aligned
from followsuit.engine.program import Assign, Body, If, LaneTable, Load, Random, Statement, Store, While
from followsuit.engine.tape import stack
from followsuit.laws.trace import EVENT, Channel
from followsuit.network.conditions import Links
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.clock import Clock, Stream
from followsuit.simulation.loops.folding import Folding, Heard, split
from followsuit.simulation.loops.mailbox import Mailbox
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.receiver import Receiver
from followsuit.simulation.loops.topology import Neighbours
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.setup import Setup
from followsuit.simulation.structure import LinkStructure
from followsuit.simulation.timing import SLACK


def _links(setup: Setup) -> Links:
    return setup.system.links or Links()


def _cut(setup: Setup) -> Array:
    """Which edges each outage cuts: (outage, edge)."""
    graph = setup.system.graph
    return np.reshape([graph.among(o.edges) for o in _links(setup).outages], (-1, len(graph.weights))) * 1.0


def _each_link(setup: Setup) -> Array:
    """For each edge: its delay and its jitter in whole ticks, the share of ticks that send, and its loss."""
    links, graph, tick = _links(setup), setup.system.graph, setup.system.sample_time or 0.0
    delay, jitter, rate, loss = (links.on_edges(graph, key) for key in ("delay", "jitter", "rate", "loss"))
    waits = np.minimum(np.ceil(np.array([delay, jitter]) / tick - SLACK), setup.timing.delay)
    return np.array([*waits, np.minimum(1.0, rate * tick), loss])


def _from_leader(get: Callable[[Setup], Array], setup: Setup) -> Array:
    """Values (row, edge) on the edges from the leader, as (agent, row). Other agents get zeros."""
    graph, values = setup.system.graph, get(setup)
    found = np.zeros((graph.agents, len(values)))
    found[graph.receivers[graph.senders == 0] - 1] = values[:, graph.senders == 0].T
    return found


def sends_at(tick: SX, share: SX) -> SX:
    """Whether a link that sends at this share of the ticks does at this one."""
    return ca.floor(tick * share + SLACK) > ca.floor((tick - 1) * share + SLACK)


class LinkedMailbox(Mailbox):
    """Every tick's messages stay in a ring for the delay. Only some are sent, and some of those lost.

    Event-triggered senders' messages are sent only if they tell of an event that the link has not carried.
    """

    header = 1
    neighbours: Mapping[GroupFields, Neighbours]

    def __init__(
        self,
        wiring: Wiring,
        neighbours: Mapping[GroupFields, Neighbours],
        foldings: Mapping[GroupFields, Folding],
        says: Mapping[str, SX],
        clock: Clock,
        links: LinkStructure,
    ) -> None:
        super().__init__(wiring, neighbours, foldings, says)
        self.clock, self.links = clock, links
        self.generations = wiring.number(self.depth)
        self.delay = wiring.shared(lambda s: s.timing.delay)
        self.share = wiring.shared(lambda s: s.timing.sending_share)
        self.loss = wiring.shared(lambda s: _links(s).loss)
        self.lifetime = wiring.shared(lambda s: s.lifetime)
        self.begins = wiring.shared(lambda s: [o.start for o in _links(s).outages], links.outages)
        self.ends = wiring.shared(lambda s: [o.end or np.inf for o in _links(s).outages], links.outages)
        self.due, self.oldest, self.newest, self.next = (wiring.hub.field() for _ in range(4))
        self.out = wiring.hub.field(links.outages)

        spoken = {c.name: c for own in foldings.values() for c in own.channels if c.name in says}
        self.spoken = [[c for _, c in sorted(spoken.items()) if c.round == r] for r in range(self.rounds)]
        self.leader_rows = [1 + sum(says[c.name].numel() for c in own) for own in self.spoken]
        self.leader_buffers = [wiring.buffer(partial(self._leader_memory, rows)) for rows in self.leader_rows]
        self.width = wiring.number(lambda layout: layout.width)
        self.receivers: dict[tuple[GroupFields, int, bool], Receiver] = {}

    def depth(self, layout: Layout) -> int:
        return 2 + max(setup.timing.delay for setup in layout.setups)

    def _leader_memory(self, rows: int, layout: Layout) -> tuple[Array, int]:
        return aligned(self.depth(layout), rows, layout.width), layout.width

    def _leader_index(self, round_: int, generation: SX) -> SX:
        return generation * self.leader_rows[round_] * self.width + self.wiring.hub.position

    def rewind(self) -> list[Statement]:
        """For the hub: makes the next first round belong to the clock's present tick."""
        return [Assign((self.next, remainder(self.clock.tick, self.generations)))]

    def send(self, group: GroupFields, round_: int) -> list[Statement]:
        return self.store(group, round_, self.newest if round_ else self.next, group.trace.t)

    def deliver(self) -> list[Statement]:
        tick, time = self.clock.tick, self.clock.t + SLACK * self.clock.dt
        sent = tick - self.delay
        body: list[Statement] = [
            Assign(
                (self.due, ca.logic_and(sent >= 0, sends_at(sent, self.share))),
                (self.oldest, remainder(sent, self.generations)),
                (self.newest, self.next),
                (self.next, remainder(tick + 1, self.generations)),
                (self.out, ca.logic_and(self.begins <= time, time < self.ends)),
            )
        ]
        for round_, (buffer, spoken) in enumerate(zip(self.leader_buffers, self.spoken, strict=True)):
            message = stack(self.clock.t, ca.vec(ca.vertcat(*(self.says[c.name] for c in spoken))))
            body.append(Store(buffer, self._leader_index(round_, self.newest), message, dense=True))
        return body

    def from_leader(self, group: GroupFields, round_: int, needed: Sequence[Channel]) -> Heard:
        def numbers(get: Callable[[Setup], Array], size: int) -> SX:
            return group.own(partial(_from_leader, get), size)

        body, weight = list[Statement](), self.neighbours[group].pinning
        if round_ < self.rounds and self.spoken[round_]:
            receiver = Receiver(group.table, self.spoken[round_], self.links.extrapolate)
            self.receivers[group, round_, True] = receiver

            def load(generation: SX) -> Body:
                said, index = (
                    group.table.field(self.leader_rows[round_]),
                    self._leader_index(round_, generation),
                )
                mixed = stack(said[0], ca.reshape(said[1:], -1, group.mix.numel()) @ group.mix)
                return [Load(said, self.leader_buffers[round_], index), Assign((receiver.incoming, mixed))]

            body = self._arrivals(group, group.table, receiver, load, SX(0), weight, numbers)
        return self._heard(group, True, body, weight, needed)

    def from_neighbour(self, group: GroupFields, round_: int, needed: Sequence[Channel]) -> Heard:
        body, near = list[Statement](), self.neighbours[group]
        if sent := self.sent(group, round_):
            receiver = Receiver(group.table.edges, sent, self.links.extrapolate)
            self.receivers[group, round_, False] = receiver

            def load(generation: SX) -> Body:
                message, rows = group.table.field(self.rows[round_]), [1 + k for k in self.sources[round_]]
                return [
                    Load(message, self.buffers[round_], self.start(generation) + near.source),
                    Assign((receiver.incoming, message[[0, *rows], 0])),
                ]

            numbers = partial(self.wiring.on_edges, group.index)
            body = self._arrivals(group, group.table.edges, receiver, load, near.sender, near.weight, numbers)
        return self._heard(group, False, body, near.weight, needed)

    def _heard(
        self, group: GroupFields, leader: bool, body: Body, weight: SX, needed: Sequence[Channel]
    ) -> Heard:
        """Every round's message has the same fate, so the last one needed speaks for all."""
        found = Heard(body, {}, weight)
        for round_ in sorted({channel.round for channel in needed}):
            if receiver := self.receivers.get((group, round_, leader)):
                heard = receiver.heard(body, weight, self.clock.t, group.trace.t)
                found = replace(heard, values={**found.values, **heard.values})
        return found

    def _arrivals(
        self,
        group: GroupFields,
        table: LaneTable,
        receiver: Receiver,
        load: Callable[[SX], Body],
        sender: SX,
        weight: SX,
        numbers: Callable[[Callable[[Setup], Array], int], SX],
    ) -> list[Statement]:
        """Takes in what reaches a receiver at this tick. `numbers` makes a field of values on its edge."""
        clock, chance, arrived = self.clock, group.table.field(), group.table.field()
        open_ = ca.logic_and(weight != 0, ca.logic_not(ca.dot(numbers(_cut, self.links.outages), self.out)))
        events = split(receiver.incoming[1:, 0], receiver.channels).get(EVENT)
        watched = group.trace.listens_for_silence

        def take(due: SX, generation: SX, tick: SX, loss: SX) -> list[Statement]:
            """The message of a generation, which its delay alone would bring at `tick`."""
            body: list[Statement] = [Random(chance, [clock.seed, Stream.LOSS, sender, group.number, tick])]
            got, noted = ca.logic_and(ca.logic_and(due, open_), chance >= loss), []
            if events is not None:
                carried = table.field()
                got = ca.logic_and(got, events > carried)
                noted = [(carried, ca.if_else(due, events, carried))]
            body += [
                *load(generation),
                Assign((arrived, got), *noted),
                receiver.accept(arrived, clock.t, self.lifetime),
            ]
            return [*body, receiver.break_silence(arrived)] if watched else body

        if self.links.varied:
            arrivals: If = self._in_turn(group, table, take, sender, *numbers(_each_link, 4).nonzeros())
        else:
            sent = self.due if events is not None else ca.logic_and(self.due, open_)
            arrivals = If(sent, take(self.due, self.oldest, clock.tick, self.loss))
        return [*([receiver.wait(weight, clock.dt)] if watched else []), arrivals, receiver.drop(weight)]

    def _in_turn(
        self,
        group: GroupFields,
        table: LaneTable,
        take: Callable[..., Body],
        sender: SX,
        delay: SX,
        jitter: SX,
        share: SX,
        loss: SX,
    ) -> While:
        """For a link with a timing of its own. Messages keep their order, so a late one holds up the next.

        `following` is one more than the tick at which its next message was sent, and starts with none.
        """
        clock, chance, following, arrival = self.clock, group.table.field(), table.field(), table.field()
        sent = following - 1
        due = ca.logic_and(share > 0, arrival <= clock.tick)
        then = ca.fmax(ca.ceil((ca.floor(sent * share + SLACK) + 1 - SLACK) / share), following)
        then = ca.if_else(following, then, 0)
        body = [
            *take(ca.logic_and(due, following), remainder(sent, self.generations), sent + delay, loss),
            Random(chance, [clock.seed, Stream.JITTER, sender, group.number, ca.if_else(due, then, 0)]),
            Assign(
                (following, then + 1), (arrival, then + delay + ca.floor(chance * (jitter + 1))), where=due
            ),
        ]
        return While(due, body)
