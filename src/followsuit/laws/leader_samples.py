"""The newest sample of the leader's motion that has reached an agent, from neighbour to neighbour."""

import math
from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.tape import keys, stack
from followsuit.laws.trace import NEVER, Fold, Memory, Trace

HORIZON = 1.0
"""The longest time (s) for which a sample is carried forward, unless a law says otherwise."""
CARRIED = 3
"""A sample is carried forward by at least so many derivatives."""


class Samples:
    """A sample holds a stamp, then some `rows` of the leader's state and `depth` - 1 derivatives of them.

    Each agent forwards the newest that it has, one hop a tick. Continuous feedback is the limit of short
    ticks: there a sample crosses the whole graph at once.
    """

    def __init__(self, trace: Trace, rows: Sequence[int], size: int) -> None:
        self.trace, self.rows, self.size = trace, list(rows), size
        self._derivatives: list[SX] = []
        self.stamp, self.last_stamp = SX.sym("stamp"), SX.sym("last")
        """Of the newest sample, and of the newest that the agent had a tick ago."""
        trace.known_in |= dict.fromkeys(keys(self.stamp), 1)
        self.heard = SX(1) if trace.dt is None else self.stamp > NEVER

    @property
    def depth(self) -> int:
        return len(self._derivatives)

    def derivative(self, order: int) -> SX:
        """As the leader sent it. It is zero until a sample has arrived."""
        while self.depth <= order:
            self._derivatives.append(SX.sym("sample", len(self.rows)))
            self.trace.known_in |= dict.fromkeys(keys(self._derivatives[-1]), 1)
        return self._derivatives[order]

    def ahead(self, time: SX, horizon: SX | float) -> SX:
        """How far the sample must be carried to reach `time`, but no further than `horizon`."""
        return SX(0) if self.trace.dt is None else ca.fmin(time - self.stamp, horizon)

    def carried(self, ahead: SX, order: int) -> list[SX]:
        """The rows and their derivatives up to `order`, by Taylor's series, `ahead` of the stamp."""
        last = max(CARRIED, order + 1)

        def series(first: int) -> SX:
            if ahead.is_zero():
                return self.derivative(first)
            rest = ahead * self.derivative(last) / math.factorial(last - first)
            for k in reversed(range(first + 1, last)):
                rest = ahead * (self.derivative(k) / math.factorial(k - first) + rest)
            return self.derivative(first) + rest

        return [series(first) for first in range(order + 1)]

    def send(self, depth: int) -> None:
        """Adds the sample to the agent's message, once the law is traced and the depth is known."""
        trace = self.trace
        self.derivative(max(depth, 1) - 1)
        state = [trace.leader(order, self.size)[self.rows] for order in range(self.depth)]
        spoken, result = stack(trace.leader_time, *state), stack(self.stamp, *self._derivatives)
        if trace.dt is None:
            channel = trace.add_channel("relay", stack(), spoken)
            trace.folds.append(Fold(result, SX.zeros(result.shape), channel.heard, 0, ("relay",)))
            return
        last = stack(self.last_stamp, SX.sym("last", result.numel() - 1))
        trace.memory["_newest"] = Memory(last, stack(SX(NEVER), SX.zeros(result.numel() - 1)), update=result)
        channel = trace.add_channel("relay", last, spoken)
        newer = ca.logic_and(channel.weight != 0, channel.heard[0] > result[0])
        trace.folds.append(Fold(result, last, ca.if_else(newer, channel.heard, result), 0, ("relay",)))
