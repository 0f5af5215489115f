"""Parameters as one column of symbols."""

import numpy as np
from casadi import SX

from followsuit.parameters import Array, Parameters, rows


class Packed:
    """`symbols` by name, all of them as `vector`, and `values`, which is (symbol, agent).

    With `sparse`, an entry that is zero for every agent is a constant.
    """

    def __init__(self, parameters: Parameters, agents: int = 1, *, sparse: bool = True) -> None:
        self.values = pack(parameters, agents)
        kept = (np.count_nonzero(self.values, axis=1) > 0) | (not sparse)
        self.values, self.vector = self.values[kept], SX.sym("p", int(kept.sum()))
        entries, self.symbols = SX.zeros(len(kept)), {}
        entries[np.flatnonzero(kept).tolist(), 0] = self.vector
        for name, value in parameters.items():
            height, width = (*rows(value).shape[1:], 1, 1)[:2]
            self.symbols[name] = entries[: height * width, 0].reshape((width, height)).T
            entries = entries[height * width :, 0]


def pack(parameters: Parameters, agents: int) -> Array:
    """(entry, agent), with each matrix row by row."""
    flat = [rows(value).reshape(len(rows(value)), -1).T for value in parameters.values()]
    return np.vstack([np.zeros((0, agents)), *(np.broadcast_to(part, (len(part), agents)) for part in flat)])
