"""How long news takes to reach every arm."""

from typing import NamedTuple

import numpy as np

from followsuit.network.conditions import Links
from followsuit.network.graph import Graph
from followsuit.network.reach import hops
from followsuit.parameters import Indices

LEAST_FORESIGHT = 0.22
"""Seconds. It covers the shortest braking."""


class News(NamedTuple):
    """`hops` is (sender, receiver), and negative where there is no way. `hop` is the usual time for one."""

    hops: Indices
    hop: float

    @classmethod
    def of(cls, graph: Graph, links: Links, tick: float) -> "News":
        wait = links.longest_period(tick) / max(1 - links.worst_loss, 0.1)
        found = np.array([hops(graph, arm)[1:] for arm in range(1, graph.agents + 1)])
        return cls(found, links.longest_delay + tick + wait)

    @property
    def diameter(self) -> int:
        return int(self.hops.max())

    @property
    def notice(self) -> float:
        """Seconds from a fault to the braking, in which all arms hear of it."""
        return 2 * self.diameter * self.hop

    @property
    def foresight(self) -> float:
        """Seconds of the path for which an arm needs room, so that all can stop."""
        return LEAST_FORESIGHT + 1.5 * self.notice
