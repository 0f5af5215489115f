"""Carries messages between agents."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import casadi as ca
from casadi import SX

from followsuit.engine.machine import aligned
from followsuit.engine.program import Assign, Mail, Routine, Send, Statement
from followsuit.engine.tape import keys, stack
from followsuit.laws.trace import Channel, common_shape
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.folding import Folding, Heard, split
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.topology import Senders
from followsuit.simulation.loops.wiring import Wiring

PAGE = 512
"""The doubles in 4 KiB."""


def _pitch(layout: Layout) -> int:
    """Items in a generation. A processor stalls on a load just behind a store in another page, so long
    generations start at the same place in theirs.
    """
    return layout.positions if layout.positions < PAGE else -(-layout.positions // PAGE) * PAGE


class Mailbox(ABC):
    """Each round's buffer holds `depth` generations of messages, each with an item for every position.

    It carries the channels of each group's `foldings`. `says` has the leader's value for each channel in
    which it takes part, by name, with a column for each leader.
    """

    header = 0

    def __init__(
        self,
        wiring: Wiring,
        neighbours: Mapping[GroupFields, Senders],
        foldings: Mapping[GroupFields, Folding],
        says: Mapping[str, SX],
    ) -> None:
        self.wiring, self.neighbours, self.foldings, self.says = wiring, neighbours, foldings, says
        self.rounds = max((c.round + 1 for own in foldings.values() for c in own.channels), default=0)
        self.pitch = wiring.number(_pitch)
        self.starts = {
            group: wiring.number(partial(lambda k, l: l.starts[k], group.index)) for group in foldings
        }
        self._receiving: dict[tuple[GroupFields, int], Routine] = {}
        self.rows: list[int] = []
        self.sources: list[list[int]] = []
        """Where each row of a round's channels stands after the header. Equal rows are sent once."""
        self.buffers: list[Mail] = []
        for round_ in range(self.rounds):
            common_shape(self.sent(group, round_) for group in foldings)
            values = [keys(self._values(group, round_)) for group in foldings]
            firsts: dict[tuple[int, ...], int] = {}
            self.sources.append([firsts.setdefault(row, len(firsts)) for row in zip(*values, strict=True)])
            self.rows.append(self.header + len(firsts))
            self.buffers.append(Mail())
            wiring.buffer(partial(self._memory, round_), self.buffers[-1])

    def _memory(self, round_: int, layout: Layout) -> tuple[Array, int]:
        items = self.depth(layout) * _pitch(layout)
        return aligned(self.rows[round_], items), items

    def sent(self, group: GroupFields, round_: int) -> list[Channel]:
        chosen = (c for c in self.foldings[group].channels if c.round == round_ and c.sent)
        return sorted(chosen, key=lambda channel: channel.name)

    def _values(self, group: GroupFields, round_: int) -> SX:
        return ca.densify(stack(*(channel.value for channel in self.sent(group, round_))))

    def store(self, group: GroupFields, round_: int, generation: SX, *header: SX) -> list[Statement]:
        if not self.sent(group, round_):
            return []
        offset = self.start(generation) + self.starts[group]
        values = dict(zip(self.sources[round_], self._values(group, round_).nonzeros(), strict=True))
        return [Send(self.buffers[round_], offset, stack(*header, *values.values()))]

    def start(self, generation: SX) -> SX:
        return generation * self.pitch

    def receive(self, group: GroupFields, round_: int) -> list[Statement]:
        folding = self.foldings[group]
        needed = folding.needs(round_)
        if not needed and not any(channel.round == round_ for channel in folding.channels):
            return []
        if (group, round_) not in self._receiving:  # Continuous feedback receives at every stage.
            heard = self.from_leader(group, round_, needed), self.from_neighbour(group, round_, needed)
            self._receiving[group, round_] = Routine(
                folding.statements(round_, *heard, self.neighbours[group].each)
            )
        return [self._receiving[group, round_]]

    def results(self, group: GroupFields) -> SX:
        return stack(*(fold.result for fold in self.foldings[group].folds))

    def skip(self, group: GroupFields) -> list[Statement]:
        """In place of `receive`, where nothing uses the results."""
        return [Assign((self.results(group), 0))]

    @abstractmethod
    def depth(self, layout: Layout) -> int: ...

    @abstractmethod
    def send(self, group: GroupFields, round_: int) -> list[Statement]:
        """The first round is sent ahead of `deliver`, and the others after it."""

    @abstractmethod
    def deliver(self) -> list[Statement]:
        """For the hub, once the leader is evaluated: lets the first round's messages be heard."""

    @abstractmethod
    def from_leader(self, group: GroupFields, round_: int, needed: Sequence[Channel]) -> Heard:
        """Takes in this round's message, and gives the `needed` channels, which may be of earlier rounds."""

    @abstractmethod
    def from_neighbour(self, group: GroupFields, round_: int, needed: Sequence[Channel]) -> Heard: ...


class IdealMailbox(Mailbox):
    """Messages arrive at the instant they are sent. One generation is read while the next is written."""

    @cached_property
    def side(self) -> SX:
        return self.wiring.hub.field()

    def depth(self, layout: Layout) -> int:
        return 2

    def send(self, group: GroupFields, round_: int) -> list[Statement]:
        return self.store(group, round_, SX(0) if round_ else 1 - self.side)

    def deliver(self) -> list[Statement]:
        return [Assign((self.side, 1 - self.side))]

    def from_leader(self, group: GroupFields, round_: int, needed: Sequence[Channel]) -> Heard:
        values = {c.name: self.says[c.name] @ group.mix for c in needed if c.name in self.says}
        return Heard([], values, self.neighbours[group].pinning)

    def from_neighbour(self, group: GroupFields, round_: int, needed: Sequence[Channel]) -> Heard:
        loads, values = [], dict[str, SX]()
        for earlier in sorted({channel.round for channel in needed if channel.sent}):
            message, start = (
                group.table.field(self.rows[earlier]),
                self.start(SX(0) if earlier else self.side),
            )
            loads.append(self.neighbours[group].fetch(message, self.buffers[earlier], start))
            values |= split(message[self.sources[earlier], 0], self.sent(group, earlier))
        return Heard(loads, values, self.neighbours[group].weight)
