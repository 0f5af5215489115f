"""States of the whole network, from which rollouts start."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from followsuit.parameters import Array, Indices


@dataclass(frozen=True, eq=False)
class Starts:
    """The batch is last. The rows of agents with fewer numbers end in zeros."""

    t: Array
    z: Array
    """The leader's own state."""
    x: Array
    """(agent, state, batch)"""
    place: Array
    """(agent, state, batch): the state that is in formation."""
    memory: Array
    """(agent, row, batch): what the feedforward remembers. With no rows, it begins as it does in a run."""

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, chosen: slice | Indices) -> Self:
        return type(self)(*(part[..., chosen] for part in vars(self).values()))

    def then(self, others: Self) -> Self:
        pairs = zip(vars(self).values(), vars(others).values(), strict=True)
        return type(self)(*(np.concatenate(pair, axis=-1) for pair in pairs))
