"""Carries messages between agents, and combines those that each one hears."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.machine import aligned
from followsuit.engine.program import Assign, Body, Buffer, Edges, Gather, Routine, Statement, Store, Table
from followsuit.engine.tape import stack
from followsuit.laws.trace import Channel, common_shape
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.members import Part
from followsuit.simulation.loops.topology import Neighbours
from followsuit.simulation.loops.wiring import Wiring


@dataclass(frozen=True, eq=False)
class Heard:
    """What one sender contributes once `body` has run: a value for each channel, by name, and a weight."""

    body: Body
    values: Mapping[str, SX]
    weight: SX


def split(message: SX, channels: Sequence[Channel]) -> dict[str, SX]:
    values, start = {}, 0
    for channel in channels:
        values[channel.name] = message[start : (start := start + channel.value.numel()), 0]
    return values


def combine(table: Table, channels: Sequence[Channel], leader: Heard, neighbour: Heard) -> list[Statement]:
    """Sets each channel's result from the leader and from every edge slot."""
    own = {channel.name: table.field(channel.value.numel()) for channel in channels}
    begin = [(own[c.name], c.value) for c in channels] + [(c.weight, 0) for c in channels]
    begin += [(c.result, c.value if c.kind in ("leader", "newest") else 0) for c in channels]

    def fold(heard: Heard) -> list[Statement]:
        pairs = []
        for channel in (c for c in channels if c.name in heard.values):
            value, result, weight = heard.values[channel.name], channel.result, heard.weight
            match channel.kind:
                case "difference":
                    result = result + weight * wrap(own[channel.name] - value, channel.wrapped)
                case "sum":
                    result = result + weight * value
                case "total":
                    result = result + ca.if_else(weight > 0, value, 0)
                case "leader":
                    result = ca.if_else(weight > 0, value, result)
                case "instant":
                    result = value
                case "newest":
                    result = ca.if_else(ca.logic_and(weight > 0, value[0] > result[0]), value, result)
            pairs += [(channel.result, result), (channel.weight, channel.weight + weight)]
        return [*heard.body, Assign(*pairs)]

    return [Assign(*begin), *fold(leader), *([Edges(table, fold(neighbour))] if neighbour.values else [])]


class Mailbox(ABC):
    """Each round's buffer holds `depth` generations of messages, as (generation, row, position).

    `says` has the leader's value for each channel in which it takes part, by name.
    """

    header = 0

    def __init__(
        self,
        wiring: Wiring,
        neighbours: Mapping[Part, Neighbours],
        channels: Mapping[Part, Sequence[Channel]],
        says: Mapping[str, SX],
    ) -> None:
        self.wiring, self.neighbours, self.channels, self.says = wiring, neighbours, channels, says
        self.rounds = max((c.round + 1 for own in channels.values() for c in own), default=0)
        self.positions = wiring.number(lambda layout: layout.positions)
        self.starts = {
            part: wiring.number(partial(lambda k, l: l.starts[k], part.index)) for part in channels
        }
        self._receiving: dict[tuple[Part, int], Routine] = {}
        self.rows: list[int] = []
        self.buffers: list[Buffer] = []
        for round_ in range(self.rounds):
            shape = common_shape(self.sent(part, round_) for part in channels)
            self.rows.append(self.header + sum(size for *_, size in shape))
            self.buffers.append(wiring.buffer(partial(self._memory, round_)))

    def _memory(self, round_: int, layout: Layout) -> tuple[Array, int]:
        return aligned(self.depth(layout), self.rows[round_], layout.positions), layout.positions

    def sent(self, part: Part, round_: int) -> list[Channel]:
        chosen = (c for c in self.channels[part] if c.round == round_ and c.sent)
        return sorted(chosen, key=lambda channel: channel.name)

    def store(self, part: Part, round_: int, generation: SX, *header: SX) -> list[Statement]:
        if not (sent := self.sent(part, round_)):
            return []
        index = self.start(round_, generation) + self.starts[part] + part.table.position
        return [Store(self.buffers[round_], index, stack(*header, *(c.value for c in sent)), dense=True)]

    def start(self, round_: int, generation: SX) -> SX:
        return generation * (self.rows[round_] * self.positions)

    def receive(self, part: Part, round_: int) -> list[Statement]:
        if not (channels := [channel for channel in self.channels[part] if channel.round == round_]):
            return []
        if (part, round_) not in self._receiving:  # Continuous feedback receives at every stage.
            heard = self.from_leader(part, round_), self.from_neighbour(part, round_)
            self._receiving[part, round_] = Routine(combine(part.table, channels, *heard))
        return [self._receiving[part, round_]]

    @abstractmethod
    def depth(self, layout: Layout) -> int: ...

    @abstractmethod
    def send(self, part: Part, round_: int) -> list[Statement]:
        """The first round is sent ahead of `deliver`, and the others after it."""

    @abstractmethod
    def deliver(self) -> list[Statement]:
        """For the hub, once the leader is evaluated: lets the first round's messages be heard."""

    @abstractmethod
    def from_leader(self, part: Part, round_: int) -> Heard: ...

    @abstractmethod
    def from_neighbour(self, part: Part, round_: int) -> Heard: ...


class IdealMailbox(Mailbox):
    """Messages arrive at the instant they are sent. One generation is read while the next is written."""

    @cached_property
    def side(self) -> SX:
        return self.wiring.hub.field()

    def depth(self, layout: Layout) -> int:
        return 2

    def send(self, part: Part, round_: int) -> list[Statement]:
        return self.store(part, round_, SX(0) if round_ else 1 - self.side)

    def deliver(self) -> list[Statement]:
        return [Assign((self.side, 1 - self.side))]

    def from_leader(self, part: Part, round_: int) -> Heard:
        return Heard([], self.says, self.neighbours[part].pinning)

    def from_neighbour(self, part: Part, round_: int) -> Heard:
        message = part.table.field(self.rows[round_])
        load = Gather(
            message, self.buffers[round_], part.table, self.start(round_, SX(0) if round_ else self.side)
        )
        return Heard([load], split(message, self.sent(part, round_)), self.neighbours[part].weight)
