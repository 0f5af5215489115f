"""How an adjoint uses the engine: a lane for each start of each item, and sums over sparse rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from casadi import SX

from followsuit.engine.machine import Machine
from followsuit.engine.program import Assign, Body, Buffer, Edges, Load, Table
from followsuit.parameters import Array, Indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class EdgeSums:
    """Each item's weighted edges to other items, whose values a stage reads from a buffer."""

    def __init__(self, table: Table) -> None:
        self.table, self.source, self.weights = table, table.edges.field(), table.edges.field()

    def gather(self, total: SX, buffer: Buffer) -> Body:
        """Sets `total` to the weighted sum of the values."""
        value = self.table.edges.field(total.numel())
        add = Load(value, buffer, self.source, dense=True), Assign((total, total + self.weights * value))
        return [Assign((total, 0)), Edges(self.table, add)]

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
    def of(cls, matrix: "csr_array", starts: int, width: int) -> "EdgeLanes":
        """The matrix's rows are a table's items. Item j's starts begin at lane j * starts."""
        pattern = matrix.tocoo()
        row, column, blocks = pattern.row, pattern.col, starts // width
        edge, block = np.divmod(np.arange(len(row) * blocks), blocks)
        order = np.lexsort((edge, block, row[edge]))
        edge, block = edge[order], block[order]
        sources = (column[edge] * starts + block * width)[:, None] + np.arange(width)
        slots = np.bincount(row, minlength=pattern.shape[0]).repeat(blocks)
        return cls(slots, sources.ravel(), pattern.data[edge].repeat(width))


def item_lanes(items: Indices, starts: int) -> Indices:
    """Where the starts of these items lie, among those of all items."""
    return (np.asarray(items)[:, None] * starts + np.arange(starts)).ravel()
