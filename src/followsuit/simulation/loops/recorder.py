"""Stores samples on an even grid of times."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import casadi as ca
from casadi import SX

from followsuit.engine.machine import aligned
from followsuit.engine.program import Assign, Body, Buffer, LaneTable, Statement, Store, While
from followsuit.engine.tape import stack
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.clock import Clock
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.wiring import Wiring


class Recorder:
    """Samples `taken` to `due` - 1 are the ones to store now. A shelf is (sample, row, lane).

    Lanes with nothing to store write to a spare sample at the end. Without `keep`, nothing is stored.
    """

    def __init__(self, wiring: Wiring, clock: Clock, signals: Sequence[str], keep: bool) -> None:
        self.wiring, self.clock, self.signals, self.keep = wiring, clock, signals, keep
        self.taken, self.due = wiring.hub.field(), wiring.hub.field()
        self.spacing = wiring.shared(lambda setup: setup.timing.spacing)
        self.count = wiring.shared(lambda setup: setup.timing.samples)
        self.shelves: dict[tuple[GroupFields | None, str], tuple[Buffer, slice]] = {}

    def time(self, sample: SX) -> SX:
        return ca.if_else(sample < self.count - 1, sample * self.spacing, self.clock.duration)

    def before(self, time: SX, final: SX) -> SX:
        """How many samples come before `time`. Only the `final` step takes the last."""
        return ca.if_else(final, self.count, ca.fmin(ca.ceil(time / self.spacing), self.count - 1))

    def each(self, table: LaneTable, body: Callable[[SX], Body]) -> list[Statement]:
        """Runs `body(sample)` for the samples that are due."""
        if not self.keep:
            return []
        sample = table.field()
        return [
            Assign((sample, self.taken)),
            While(sample < self.due, [*body(sample), Assign((sample, sample + 1))]),
        ]

    def law_signals(self, group: GroupFields, values: Mapping[str, SX]) -> dict[str, SX]:
        return {f"law {name}": values[name] for name in self.signals if name in values}

    def store(
        self, group: GroupFields | None, sample: SX, values: Mapping[str, SX], edges: bool = False
    ) -> Store:
        """A new shelf for named values of a group's, of its `edges`, or of the hub's."""
        wiring, rows = self.wiring, stack(*values.values())

        def lanes(layout: Layout) -> int:
            if group and edges:
                return layout.width * max(int(layout.slots(group.index).sum()), 1)
            return layout.padded[group.index] if group else layout.width

        buffer, start = wiring.buffer(partial(self._shelf, rows.numel(), lanes)), 0
        for name, value in values.items():
            self.shelves[group, name] = buffer, slice(start, start := start + value.numel())
        slot = ca.if_else(sample < self.due, sample, self.count)
        table = group.table if group else wiring.hub
        index = slot * rows.numel() * wiring.number(lanes) + (table.edges if edges else table).position
        return Store(buffer, index, rows, dense=not wiring.program.across_runs)

    @staticmethod
    def _shelf(rows: int, lanes: Callable[[Layout], int], layout: Layout) -> tuple[Array, int]:
        samples = max(setup.timing.samples for setup in layout.setups)
        return aligned(samples + 1, rows, lanes(layout)), lanes(layout)
