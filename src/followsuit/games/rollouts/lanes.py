"""How rollouts use the engine: a lane for each start of each agent, and sums over sparse rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from casadi import SX

from followsuit.engine.machine import Machine
from followsuit.engine.program import Assign, Body, Buffer, Edges, Load, Table
from followsuit.parameters import Array, Indices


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
