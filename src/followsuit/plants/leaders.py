"""Several leaders, moved as one."""

from collections.abc import Sequence

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.plants.leader import Leader
from followsuit.plants.plant import Symbols


class Leaders(Leader):
    """Its state is that of each in turn. They have the same parameters, and own states of one size."""

    def __init__(self, each: Sequence[Leader]) -> None:
        self.each, self.parameters = tuple(each), each[0].parameters
        self.initial = np.concatenate([leader.initial for leader in each])

    def _split(self, z: SX) -> list[tuple[Leader, SX]]:
        size = len(self.each[0].initial)
        return [(leader, z[k * size : (k + 1) * size, 0]) for k, leader in enumerate(self.each)]

    def state(self, t: SX, z: SX, p: Symbols) -> SX:
        return ca.vertcat(*(leader.state(t, own, p) for leader, own in self._split(z)))

    def rate(self, t: SX, z: SX, p: Symbols) -> SX:
        return ca.vertcat(*(leader.rate(t, own, p) for leader, own in self._split(z)))
