"""A step for stiff equations: Cox and Matthews' third-order exponential rule, with a kept Jacobian."""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.integration.control import Accuracy
from followsuit.engine.integration.linear import POLE, LinearFlow
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, If, Table, While
from followsuit.engine.tape import stack

NUDGE = 1e-8
"""The length of a finite difference, relative to 1 + |y|."""


class Exponential:
    """`stages` steps by `dt` from `y`, where the slope is `k1`, and leaves the result in `slope.y`.

    The slope is split into L (point - y), which is followed as a linear equation, and a rest, which is
    taken as a parabola in time. The order is three for any L, and L = 0 gives Kutta's rule. L is the
    Jacobian by finite differences, which see sliding too. It is kept until it spoils a step.
    """

    def __init__(
        self, table: Table, slope: Slope, y: SX, k1: SX, now: SX, dt: SX, active: SX, accuracy: Accuracy
    ) -> None:
        n, t, point, k = y.numel(), slope.t, slope.y, slope.rate
        pattern, memory = slope.pattern().sparsity(), stack(*slope.history)
        entries, saved = table.field(pattern.nnz()), table.field(memory.numel())
        d2, d3, k3, last, end, probe = (table.field(n) for _ in range(6))
        good, fresh, count, misfit, drift, rough, ringing, self.overshoot = (table.field() for _ in range(8))
        L, scale = SX(pattern, entries), NUDGE * (1 + ca.fabs(y))
        flow, self.history = LinearFlow(table, L, dt), [entries, good]

        def nearby(place: SX) -> Body:
            return [Assign((point, place), (saved, memory)), *slope.nearby, Assign((memory, saved))]

        rows, columns = pattern.get_triplet()
        chosen = ca.logic_and(fresh, SX(range(n)) == count)
        quotients = (k - k1) * (1 / ca.dot(chosen, scale))
        differentiate = [
            *nearby(y + chosen * scale),
            Assign((entries, ca.if_else(chosen[columns], quotients[rows], entries)), (count, count + 1)),
        ]

        # An L that is stiffer than the equation would freeze the state unnoticed. So at the step's end
        # an arbitrary offset must shrink under Newton's iteration with L, which leaves S (J - L) POLE dt.
        size, left = ca.norm_2(probe), probe - flow.vector / scale
        arbitrary = np.random.default_rng(0).uniform(0.5, 1, n) * (-1) ** np.arange(n)
        iterate = [
            *nearby(last + probe * scale / size),
            Assign((flow.vector, probe * scale - POLE * dt * size * (k - k3))),
            flow.solve,
            Assign(
                (probe, left),
                (misfit, ca.logic_not(ca.sumsqr(left) < 1e-3)),
                (drift, ca.if_else(count, drift, ca.sumsqr(left))),
                where=misfit,
            ),
            Assign((count, count + 1)),
        ]

        trend = table.field(n) if slope.varies else SX.zeros(n)
        timed = [Assign((t, now + 1e-3 * dt)), *nearby(y), Assign((trend, 1e3 * (k - k1)))]

        # The estimate is what the parabola adds to a straight line. Fast modes forget it, if L is right.
        bend = d3 - 2 * d2
        felt = accuracy.error(end, flow.vector) + ca.fmin(drift, 1) * accuracy.error(end, flow.change)
        stale = ca.logic_not(drift < ca.if_else(rough > 0.15, 1e-10, 1e-3))
        self.stages = [
            Assign((fresh, ca.logic_and(active, ca.logic_not(good))), (count, 0)),
            If(fresh, [While(count < n, differentiate)]),
            *(timed if slope.varies else []),
            flow.factorise,
            *flow.follow(k1, trend, halfway=True),
            Assign((t, now + dt / 2), (point, y + flow.change)),
            *slope.later,
            Assign((d2, k - k1 - L @ flow.change - trend / 2)),
            *flow.follow(k1 + 2 * d2, trend),
            Assign((t, now + dt), (point, y + flow.change)),
            *slope.later,
            Assign((d3, k - k1 - L @ flow.change - trend), (k3, k), (last, point)),
            *flow.follow(k1, trend + 2 * d2 - bend, 2 * bend),
            flow.solve,
            Assign((end, y + flow.change), (point, y + flow.change)),
            Assign((self.overshoot, slope.overshoot()), (ringing, accuracy.error(end, flow.estimate))),
            Assign((probe, arbitrary), (misfit, active), (count, 0), (drift, 0)),
            While(ca.logic_and(misfit, count < 4), iterate),
            *flow.follow(SX.zeros(n), -bend, 2 * bend),
            Assign((flow.vector, flow.change)),
            flow.solve,
            Assign((point, end), (rough, felt)),
            Assign((good, ca.logic_not(stale)), where=active),
        ]
        sound = ca.logic_and(rough < ca.inf, ca.logic_not(misfit + flow.outrun))
        self.error = ca.if_else(sound, rough + ringing, ca.inf)
        self.excused = ca.logic_and(self.error > 1, ca.logic_not(good + fresh))
        """Whether the step failed with an old L, and so deserves another try."""
