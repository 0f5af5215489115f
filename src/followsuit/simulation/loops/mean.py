"""The agents' mean, which takes the leader's place in the errors when there is no leader."""

from collections.abc import Callable

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.program import Assign, Body, Reduce
from followsuit.engine.tape import stack
from followsuit.simulation.loops.wiring import Wiring


class Mean:
    """`value` is an earlier mean, plus the mean of the differences from that. So angles may wrap."""

    def __init__(self, wiring: Wiring, size: int) -> None:
        self._earlier, self._change = wiring.hub.field(size), wiring.hub.field(size)
        self._hub = wiring.hub
        self.value = self._earlier + self._change

    def add(self, gap: SX, share: SX, weight: SX, angles: tuple[int, ...]) -> Reduce:
        """For each group, in one pass. `gap` is what an agent shares, less its offset."""
        return Reduce("sum", self._change, weight * wrap(gap - share * self._earlier, angles))

    def begin(self, add: Callable[[Callable[[SX, SX], Reduce]], Body], angles: tuple[int, ...]) -> Body:
        """Starts each angle at the mean direction. `add` runs a function of (gap, share) on every agent."""
        if not angles:
            return []
        rows, sums = list(angles), self._hub.field(2 * len(angles))

        def directions(gap: SX, share: SX) -> Reduce:
            return Reduce("sum", sums, stack(ca.sin(share * gap[rows]), ca.cos(share * gap[rows])))

        return [*add(directions), Assign((self._earlier[rows], ca.atan2(*ca.vertsplit(sums, len(rows)))))]

    def keep(self, where: SX | None = None) -> Assign:
        """For the hub, once the states that were added are known to be good."""
        return Assign((self._earlier, self.value), (self._change, 0), where=where)
