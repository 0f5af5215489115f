"""Parameters as expressions: symbols that a kernel takes as inputs, or constants."""

import math
from collections.abc import Sequence

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.tape import stack
from followsuit.parameters import Array, Parameters, rows


class Packed:
    """`symbols` by name, all of them as `vector`, and `values`, which is (symbol, agent).

    With `sparse`, an entry that is zero for every agent is a constant. Without `agents`, there are as many
    as the parameters have rows.
    """

    def __init__(self, parameters: Parameters, agents: int | None = None, *, sparse: bool = True) -> None:
        values = pack(parameters, agents or max((len(rows(v)) for v in parameters.values()), default=1))
        kept = (np.count_nonzero(values, axis=1) > 0) | (not sparse)
        self.symbols, columns, start = dict[str, SX](), [], 0
        for name, value in parameters.items():
            shape = rows(value).shape[1:]
            used = np.flatnonzero(kept[start : (start := start + math.prod(shape))]).tolist()
            column, self.symbols[name] = symbolic(name, shape, used)
            columns.append(column)
        self.values, self.vector = values[kept], stack(*columns)


def symbolic(name: str, shape: tuple[int, ...], used: Sequence[int]) -> tuple[SX, SX]:
    """A column of new symbols, and the parameter whose `used` entries they are, row by row. The rest is 0."""
    column, entries = SX.sym(name, len(used)), SX.zeros(math.prod(shape))
    if used:
        entries[used] = column
    return column, ca.reshape(entries, math.prod(shape[1:]), (*shape, 1)[0]).T


def pack(parameters: Parameters, agents: int) -> Array:
    """(entry, agent), with each matrix row by row."""
    flat = [rows(value).reshape(len(rows(value)), -1).T for value in parameters.values()]
    return np.vstack([np.zeros((0, agents)), *(np.broadcast_to(part, (len(part), agents)) for part in flat)])


def constants(parameters: Parameters) -> dict[str, SX]:
    """The first agent's values, to pass as `p` outside a run."""
    return {name: SX(ca.DM(rows(value)[0])) for name, value in parameters.items()}
