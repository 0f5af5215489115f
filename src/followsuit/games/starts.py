"""States of the whole network, from which rollouts start."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from followsuit.parameters import Array, Indices


@dataclass(frozen=True, eq=False)
class Starts:
    """The batch is last."""

    t: Array
    z: Array
    """The leader's own state."""
    x: Array
    """(agent, state, batch)"""

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, chosen: slice | Indices) -> Self:
        return replace(self, t=self.t[chosen], z=self.z[:, chosen], x=self.x[..., chosen])

    def then(self, others: Self) -> Self:
        pairs = zip(vars(self).values(), vars(others).values(), strict=True)
        return type(self)(*(np.concatenate(pair, axis=-1) for pair in pairs))
