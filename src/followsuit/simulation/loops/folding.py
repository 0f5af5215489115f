"""Runs a law's functions on each of an agent's edges. The simulator and the nodes share this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import casadi as ca
from casadi import SX

from followsuit.engine.program import Assign, Body, Edges, LaneTable, Statement
from followsuit.engine.tape import keys, stack
from followsuit.laws.trace import Channel, Fold, Trace


@dataclass(frozen=True, eq=False)
class Heard:
    """What one sender contributes once `body` has run: a value for each channel, by name, and a weight."""

    body: Body
    values: Mapping[str, SX]
    weight: SX
    age: SX = field(default_factory=lambda: SX(0))
    silence: SX = field(default_factory=lambda: SX(0))


def split(message: SX, channels: Sequence[Channel]) -> dict[str, SX]:
    values, start = {}, 0
    for channel in channels:
        values[channel.name] = message[start : (start := start + channel.heard.numel()), 0]
    return values


@dataclass(frozen=True, eq=False)
class EdgeMemory:
    """One edge memory on the edges from the leader, or on those from agents."""

    table: LaneTable
    value: SX
    rate: SX
    """Under continuous feedback, the integrator moves `value` by this."""


class Folding:
    """The `folds` of some `channels`, and their edges' memory, as fields of `table` and of its edges.

    `kept[name, from_leader]` is a memory's fields. With a tick `dt`, they move on in the last round.
    """

    def __init__(
        self, table: LaneTable, trace: Trace, channels: Sequence[Channel], folds: Sequence[Fold] | None = None
    ) -> None:
        self.table, self.trace, self.channels = table, trace, list(channels)
        names = {channel.name for channel in channels}
        self.folds = [fold for fold in (trace.folds if folds is None else folds) if fold.channels[0] in names]
        for fold in self.folds:
            table.adopt(fold.result)
        self.kept: dict[tuple[str, bool], EdgeMemory] = {}
        for channel in channels:
            for name, memory in channel.memory.items():
                for leader in (True, False) if channel.leader is not None else (False,):
                    own, size = table if leader else table.edges, memory.symbols.numel()
                    self.kept[name, leader] = EdgeMemory(own, own.field(size, kept=True), own.field(size))

    def _moves(self, round_: int) -> list[Channel]:
        """The channels whose memory moves in this round."""
        return [channel for channel in self.channels if channel.memory and round_ == self.trace.rounds - 1]

    def needs(self, round_: int) -> list[Channel]:
        """The channels that are read in a round."""
        names = {name for fold in self.folds if fold.round == round_ for name in fold.channels}
        names |= {name for channel in self._moves(round_) for name in self._read_by_memory(channel)}
        return [channel for channel in self.channels if channel.name in names]

    def _read_by_memory(self, channel: Channel) -> tuple[str, ...]:
        return self.trace.heard_in(channel.changes(), channel)

    def initialise(self, pinning: SX, weight: SX) -> list[Statement]:
        """Sets the memories, given the weight of the edge from the leader and that of an edge slot."""

        def assign(leader: bool, weight: SX) -> Assign:
            pairs = []
            for channel in self.channels:
                old, new = stack(channel.weight, channel.from_leader), stack(weight, SX(int(leader)))
                for name, memory in channel.memory.items():
                    if kept := self.kept.get((name, leader)):
                        pairs.append((kept.value, ca.substitute(memory.initial, old, new)))
            return Assign(*pairs)

        return [assign(True, pinning), Edges(self.table, [assign(False, weight)])] if self.kept else []

    def statements(
        self, round_: int, leader: Heard, neighbour: Heard, each: Callable[[Body], Body] | None = None
    ) -> list[Statement]:
        """Sets the results of a round's folds, from the leader and then from `each` edge."""
        folds = [fold for fold in self.folds if fold.round == round_]
        moves = [(channel, name) for channel in self._moves(round_) for name in channel.memory]
        changes = [self._change(channel, name) for channel, name in moves]
        varying = stack(*(fold.result for fold in folds), *(channel.symbols() for channel in self.channels))
        once, steps = _hoisted(self.table, [*(fold.step for fold in folds), *changes], varying)
        begin = Assign(*once, *((fold.result, fold.start) for fold in folds))

        def visit(heard: Heard, from_leader: bool) -> list[Statement]:
            old, new, pairs = *self._bindings(heard, from_leader), []
            for fold, step in zip(folds, steps, strict=False):
                if heard.values.keys() >= set(fold.channels):
                    pairs.append((fold.result, ca.substitute(step, old, new)))
            for (channel, name), change in zip(moves, steps[len(folds) :], strict=True):
                if heard.values.keys() >= set(self._read_by_memory(channel)):
                    kept = self.kept[name, from_leader]
                    target, idle = (kept.rate, 0) if self.trace.dt is None else (kept.value, kept.value)
                    pairs.append(
                        (target, ca.if_else(heard.weight != 0, ca.substitute(change, old, new), idle))
                    )
            return [*heard.body, *([Assign(*pairs)] if pairs else [])]

        edges, each = visit(neighbour, False), each or (lambda body: [Edges(self.table, body)])
        return [begin, *visit(leader, True), *(each(edges) if edges else [])]

    def _change(self, channel: Channel, name: str) -> SX:
        memory = channel.memory[name]
        if self.trace.dt is not None:
            return memory.after(self.trace.dt)
        return SX.zeros(memory.symbols.shape) if memory.rate is None else memory.rate

    def _bindings(self, heard: Heard, from_leader: bool) -> tuple[SX, SX]:
        """The symbols of the edges that this sender serves, and their values."""
        old, new = [], []
        for channel in (channel for channel in self.channels if channel.name in heard.values):
            old.append(channel.symbols())
            new += [heard.values[channel.name], heard.weight, heard.age, heard.silence, SX(int(from_leader))]
            new += [self.kept[name, from_leader].value for name in channel.memory]
        return stack(*old), stack(*new)


def _hoisted(table: LaneTable, values: Sequence[SX], varying: SX) -> tuple[list[tuple[SX, SX]], list[SX]]:
    """What is the same on every edge, as fields to set once, and the values in terms of those fields."""
    whole, moving = stack(*values), set(keys(varying))
    fixed = [symbol for symbol in ca.symvar(whole) if symbol.element_hash() not in moving]
    if not fixed:
        return [], list(values)
    whole, symbols, parts = ca.extract_parametric(whole, stack(*fixed), {"extract_trivial": False})
    starts = [0]
    for value in values:
        starts.append(starts[-1] + value.numel())
    return [(table.adopt(stack(*symbols)), stack(*parts))], ca.vertsplit(whole, starts)
