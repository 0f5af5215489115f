"""How an adjoint uses the engine: a lane for each start of each item, and sums over sparse rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from casadi import SX

from followsuit.engine.machine import Machine
from followsuit.engine.program import Assign, Body, Buffer, Edges, LaneTable, Load
from followsuit.parameters import Array, Indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class EdgeSums:
    """Each item's weighted edges to other items, whose values a stage reads from a buffer."""

    def __init__(self, table: LaneTable, graphs: int) -> None:
        self.table, self.source, self.weights = table, table.edges.field(), table.edges.field(graphs)

    def gather(self, total: SX, buffer: Buffer, graph: int) -> Body:
        """Sets `total` to the sum of the values, with the weights of one of the graphs."""
        value = self.table.edges.field(total.numel())
        add = (
            Load(value, buffer, self.source, dense=True),
            Assign((total, total + self.weights[graph] * value)),
        )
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
    def of(cls, matrices: Sequence["csr_array"], starts: int, width: int) -> "EdgeLanes":
        """The matrices' rows are a table's items. Item j's starts begin at lane j * starts."""
        pattern = sum(map(abs, matrices[1:]), abs(matrices[0])).tocoo()
        row, column, blocks = pattern.row, pattern.col, starts // width
        edge, block = np.divmod(np.arange(len(row) * blocks), blocks)
        order = np.lexsort((edge, block, row[edge]))
        edge, block = edge[order], block[order]
        sources = (column[edge] * starts + block * width)[:, None] + np.arange(width)
        slots = np.bincount(row, minlength=pattern.shape[0]).repeat(blocks)
        weights = np.array([matrix[row, column] if len(row) else [] for matrix in matrices])
        return cls(slots, sources.ravel(), weights[:, edge].repeat(width, axis=1))


def item_lanes(items: Indices, starts: int) -> Indices:
    """Where the starts of these items lie, among those of all items."""
    return (np.asarray(items)[:, None] * starts + np.arange(starts)).ravel()
