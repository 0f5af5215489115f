"""A program under construction, with the recipes that fill its fields and buffers for any run."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.machine import Machine
from followsuit.engine.program import Buffer, LaneTable, Program
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.setup import Setup

FromRun: TypeAlias = Callable[[Setup], ArrayLike]


class Wiring:
    """Group k has the table `tables[k]`. A field is given as its size, or as symbols to adopt."""

    def __init__(self, groups: int, across_runs: bool) -> None:
        self.program = Program(across_runs=across_runs)
        self.hub = self.program.hub
        self.tables = [self.program.table() for _ in range(groups)]
        self._fields: list[tuple[SX, Callable[[Layout], ArrayLike]]] = []
        self._buffers: dict[Buffer, Callable[[Layout], tuple[Array, int]]] = {}

    def fill(
        self, table: LaneTable, field: int | SX, make: Callable[[Layout], ArrayLike], kept: bool = False
    ) -> SX:
        symbols = table.field(field, kept=kept) if isinstance(field, int) else table.adopt(field, kept=kept)
        if symbols.numel():
            self._fields.append((symbols, make))
        return symbols

    def number(self, get: Callable[[Layout], float]) -> SX:
        """A hub field for a number of the layout's."""
        return self.fill(self.hub, 1, get)

    def shared(self, get: FromRun, field: int | SX = 1) -> SX:
        """A hub field for numbers that a run's agents share."""

        def make(layout: Layout) -> Array:
            return np.array([get(setup) for setup in layout.setups], dtype=float).reshape(layout.step, -1).T

        return self.fill(self.hub, field, make)

    def own(self, group: int, get: FromRun, field: int | SX = 1, *, kept: bool = False) -> SX:
        """A field for numbers with a row for each of the group's agents."""

        def make(layout: Layout) -> Array:
            return layout.spread(group, [get(setup) for setup in layout.setups])

        return self.fill(self.tables[group], field, make, kept)

    def on_edges(self, group: int, get: FromRun, field: int | SX = 1) -> SX:
        """A field for numbers with a column for each edge of the graph."""

        def make(layout: Layout) -> Array:
            return layout.on_edges(group, [get(setup) for setup in layout.setups])

        return self.fill(self.tables[group].edges, field, make)

    def buffer(self, make: Callable[[Layout], tuple[Array, int]], buffer: Buffer | None = None) -> Buffer:
        """`make` gives the array and its stride."""
        buffer = buffer or Buffer()
        self._buffers[buffer] = make
        return buffer

    def load(self, machine: Machine, layout: Layout) -> None:
        """Fills a machine's fields, and gives it new buffers."""
        for field, values in self._fields:
            if machine.holds(field):
                machine.write(field, values(layout))
        for buffer, make in self._buffers.items():
            machine.bind(buffer, *make(layout))
