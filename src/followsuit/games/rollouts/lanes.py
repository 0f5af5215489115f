"""How rollouts use the engine: a lane for each start of each agent, and sums over sparse rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.machine import Machine
from followsuit.engine.program import Assign, Body, Buffer, Edges, Load, Program, Table
from followsuit.parameters import Array, Indices


@dataclass(frozen=True)
class TimeGrid:
    """Fixed steps of RK4. The running cost is weighted by exp(emphasis (t / horizon)²).

    That weight is flat at first, so it hurries the slow modes and leaves the quick ones at their optimum.
    """

    step: float
    steps: int
    emphasis: float = 0.0

    @property
    def horizon(self) -> float:
        return self.step * self.steps

    def over(self, horizon: float) -> "TimeGrid":
        return TimeGrid(self.step, max(int(np.ceil(horizon / self.step)), 4), self.emphasis)

    def weights(self, steps: Indices) -> Array:
        return np.exp(self.emphasis * (steps / self.steps) ** 2)


class Stages:
    """Counts the stages of RK4 in the hub, so that one copy of a kernel serves all four."""

    def __init__(self, program: Program) -> None:
        self.settings, self.stage, self.index = (program.hub.field(size) for size in (3, 1, 1))
        self.step, self.steps, self._emphasis = ca.vertsplit(self.settings)
        self.first, self.last = self.stage < 0.5, self.stage > 2.5
        self.within = ca.floor((self.stage + 1) / 2) / 2
        """How far into the step the stage lies."""
        self.parity = self.stage - 2 * ca.floor(self.stage / 2)
        self.share = self.step / 3 - self.step / 6 * (self.first + self.last)
        """The stage's part in an integral."""

    def write(self, machine: Machine, grid: TimeGrid) -> None:
        machine.write(self.settings, np.c_[[grid.step, grid.steps, grid.emphasis]])

    def weight(self, steps: SX) -> SX:
        """The cost's weight after so many steps."""
        return ca.exp(self._emphasis * (steps / ca.fmax(self.steps, 1)) ** 2)

    def count(self) -> Assign:
        return Assign((self.stage, (self.stage + 1) * (1 - self.last)), (self.index, self.index + self.last))

    def advance(self, table: Table, point: SX, rate: SX) -> tuple[Assign, Assign]:
        """Statements that take `point` as the start, and that move it to the next stage."""
        base, total = table.field(point.numel()), table.field(point.numel())
        summed = total + self.share * rate
        ahead = ca.if_else(self.last, summed, base + self.step * ca.if_else(self.stage > 1.5, 1, 0.5) * rate)
        moved = Assign((total, summed), (point, ahead), (base, ca.if_else(self.last, summed, base)))
        return Assign((base, point), (total, point)), moved


class EdgeSums:
    """Each item's weighted edges to other items, whose values a stage reads from a buffer."""

    def __init__(self, table: Table, weights: int, size: int) -> None:
        self.table, self.source, self.weights = table, table.edges.field(), table.edges.field(weights)
        self.value = table.edges.field(size)

    def gather(self, total: SX, term: SX, buffer: Buffer, offset: SX) -> Body:
        """Sets `total` to the sum of `term`, an expression of the edge's `weights` and `value`."""
        body: Body = [
            Load(self.value, buffer, self.source + offset, dense=True),
            Assign((total, total + term)),
        ]
        return [Assign((total, 0)), Edges(self.table, body)]

    def write(self, machine: Machine, edges: "EdgeLanes") -> None:
        machine.write(self.source, edges.sources)
        machine.write(self.weights, edges.weights)


@dataclass(frozen=True, eq=False)
class EdgeLanes:
    """Sparse rows in the engine's order: block, slot, lane."""

    slots: Indices
    sources: Indices
    weights: Array

    @classmethod
    def of(cls, matrices: Sequence, starts: int, width: int) -> "EdgeLanes":
        """From sparse matrices whose rows are a table's items. Item j's starts begin at lane j * starts."""
        pattern = sum(abs(matrix) for matrix in matrices).tocoo()  # type: ignore[union-attr]
        row, column, blocks = pattern.row, pattern.col, starts // width
        edge, block = np.divmod(np.arange(len(row) * blocks), blocks)
        order = np.lexsort((edge, block, row[edge]))
        edge, block = edge[order], block[order]
        sources = (column[edge] * starts + block * width)[:, None] + np.arange(width)
        weights = np.array([matrix[row, column][edge] for matrix in matrices])
        slots = np.bincount(row, minlength=pattern.shape[0]).repeat(blocks)
        return cls(slots, sources.ravel(), weights.repeat(width, axis=1))


def item_lanes(items: Indices, starts: int) -> Indices:
    """Where the starts of these items lie, among those of all items."""
    return (np.asarray(items)[:, None] * starts + np.arange(starts)).ravel()
