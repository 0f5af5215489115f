"""The newest sample of the leader's motion that has reached an agent, from neighbour to neighbour."""

import math
from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.tape import keys, stack
from followsuit.laws.trace import NEVER, Fold, Memory, Trace

CHANNEL = "relay"
HORIZON = 1.0
"""The longest time (s) for which a sample is carried forward, unless a law says otherwise."""
CARRIED = 3
"""A sample is carried forward by at least so many derivatives."""


class LeaderSamples:
    """A sample holds a stamp, then some `rows` of the leader's state and `depth` - 1 derivatives of them.

    Each agent forwards the newest that it has, one hop a tick. Continuous feedback is the limit of short
    ticks: there a sample crosses the whole graph at once.
    """

    def __init__(self, trace: Trace, rows: Sequence[int], size: int) -> None:
        self.trace, self.rows, self.size = trace, list(rows), size
        self._derivatives: list[SX] = []
        self._delay: list[SX] = []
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
        derivatives = [self.derivative(k) for k in range(order + 1 if ahead.is_zero() else _needed(order))]
        return _series(derivatives, ahead, order)

    def delay(self, ahead: SX) -> list[SX]:
        """How far the path's time is behind the clock, with two derivatives. Only a pause makes it so."""
        if not self._delay:
            self._delay = [SX.sym("delay") for _ in range(_needed(2))]
            self.trace.known_in |= dict.fromkeys(keys(stack(*self._delay)), 1)
        return _series(self._delay, ahead, 2)

    def send(self, depth: int) -> None:
        """Adds the sample to the agent's message, once the law is traced and the depth is known."""
        trace = self.trace
        self.derivative(max(depth, 1) - 1)
        state = [trace.leader(order, self.size)[self.rows] for order in range(self.depth)]
        spoken = stack(trace.leader_time, *state, SX.zeros(len(self._delay)))
        result = stack(self.stamp, *self._derivatives, *self._delay)
        if trace.dt is None:
            channel = trace.add_channel(CHANNEL, stack(), spoken)
            trace.folds.append(Fold(result, SX.zeros(result.shape), channel.heard, 0, (CHANNEL,)))
            return
        last = stack(self.last_stamp, SX.sym("last", result.numel() - 1))
        trace.memory["_newest"] = Memory(last, stack(SX(NEVER), SX.zeros(result.numel() - 1)), update=result)
        channel = trace.add_channel(CHANNEL, last, spoken)
        newer = ca.logic_and(channel.weight != 0, channel.heard[0] > result[0])
        trace.folds.append(Fold(result, last, ca.if_else(newer, channel.heard, result), 0, (CHANNEL,)))


def _needed(order: int) -> int:
    """How many derivatives, from the zeroth, carry those up to `order` forward."""
    return 1 + max(CARRIED, order + 1)


def _series(derivatives: Sequence[SX], ahead: SX, order: int) -> list[SX]:
    last = len(derivatives) - 1

    def series(first: int) -> SX:
        if ahead.is_zero():
            return derivatives[first]
        rest = ahead * derivatives[last] / math.factorial(last - first)
        for k in reversed(range(first + 1, last)):
            rest = ahead * (derivatives[k] / math.factorial(k - first) + rest)
        return derivatives[first] + rest

    return [series(first) for first in range(order + 1)]


def slowed(motion: Sequence[SX], delay: Sequence[SX]) -> list[SX]:
    """A path's value and up to three derivatives by the clock, from those by its own time, t - delay."""
    (p, v, a, j), (speed, first, second) = (
        [*motion, 0, 0][:4],
        [1 - delay[1], *(-d for d in delay[2:]), 0][:3],
    )
    return [p, speed * v, speed**2 * a + first * v, speed**3 * j + 3 * speed * first * a + second * v][
        : len(motion)
    ]


def slowed_sample(sample: SX, rows: int, delay: Sequence[SX]) -> SX:
    """A sample of three derivatives of so many `rows`, as it is if the path's time runs behind."""
    end = 1 + rows * _needed(2)
    motion = slowed(ca.vertsplit(sample[1:end], rows), delay)
    return stack(sample[0], *motion, *(delay if sample.numel() > end else ()))
