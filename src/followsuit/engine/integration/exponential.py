"""A step for stiff equations: Cox and Matthews' third-order exponential rule."""

import casadi as ca
from casadi import SX

from followsuit.engine.integration.jacobian import KeptJacobian
from followsuit.engine.integration.linear import POLE, LinearFlow
from followsuit.engine.integration.review import Review
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, LaneTable

BEND = (1 / 6 - 0.13 - POLE, 0.13, POLE)
"""Of S³, S² and S. Their sum is near enough, for an error's estimate, to what `LinearFlow` makes of the
forcing 2 τ² - τ. It is exact for very slow and very fast modes.
"""


class Exponential:
    """`stages` steps by `dt` from `y`, where the slope is `k1`, and leaves the result in `slope.y`.

    The slope is split into L (point - y), which is followed as a linear equation, and a rest, which is
    taken as a parabola in time. The order is three for any L, and L = 0 gives Kutta's rule.
    The rest is `d2` at the step's middle and `d3` at its end.
    """

    def __init__(
        self, table: LaneTable, slope: Slope, y: SX, k1: SX, now: SX, dt: SX, whole: SX, active: SX
    ) -> None:
        """`whole` says that the step is all of its span."""
        self.table, self.slope, self.y, self.k1, self.now, self.dt = table, slope, y, k1, now, dt
        self.jacobian = KeptJacobian(table, slope, y)
        self.flow, self.history = LinearFlow(table, self.jacobian.L, dt), self.jacobian.history
        self.d2, self.d3, self.k3, self.last, self.end = (table.field(y.numel()) for _ in range(5))
        self.rough, self.ringing = table.field(), table.field()
        self.levels = [table.field(slope.levels.numel()) for _ in range(3)]
        self.shapes = [table.field(slope.shapes.numel()) for _ in range(3)]
        self.review = Review(slope, self.levels, self.shapes, (0, 0.5, 1), dt)
        sound = ca.logic_and(self.rough < ca.inf, ca.logic_not(self.jacobian.misfit + self.flow.outrun))
        self.error = ca.if_else(sound, self.rough + self.ringing, ca.inf)
        self.excused = ca.logic_and(self.error > 1, ca.logic_not(self.jacobian.good + self.jacobian.fresh))
        """Whether the step failed with an old L, and so deserves another try."""
        self.stages = [
            self._sample(0),
            *self.jacobian.refresh(k1, active),
            *self._step(),
            *self._estimate(active),
            self.jacobian.judge(self.rough, dt, ca.logic_and(whole, self.error <= 1), active),
        ]

    def _sample(self, k: int) -> Assign:
        return Assign((self.levels[k], self.slope.seen), (self.shapes[k], self.slope.shapes))

    def _step(self) -> Body:
        slope, flow, L, d2, d3 = self.slope, self.flow, self.jacobian.L, self.d2, self.d3
        y, k1, now, dt, t, point, k = self.y, self.k1, self.now, self.dt, slope.t, slope.y, slope.rate
        trend, bend = self.table.field(y.numel()) if slope.varies else SX.zeros(y.numel()), d3 - 2 * d2
        timed = [Assign((t, now + 1e-3 * dt)), *self.jacobian.nearby(y), Assign((trend, 1e3 * (k - k1)))]
        return [
            *(timed if slope.varies else []),
            flow.factorise,
            *flow.follow(k1, trend, halfway=True),
            Assign((t, now + dt / 2), (point, y + flow.change)),
            *slope.later,
            self._sample(1),
            Assign((d2, k - k1 - L @ flow.change - trend / 2)),
            *flow.follow(k1 + 2 * d2, trend),
            Assign((t, now + dt), (point, y + flow.change)),
            *slope.later,
            self._sample(2),
            Assign((d3, k - k1 - L @ flow.change - trend), (self.k3, k), (self.last, point)),
            *flow.follow(k1, trend + 2 * d2 - bend, 2 * bend),
            Assign((self.end, y + flow.change), (point, y + flow.change)),
            Assign((self.levels[2], slope.levels)),
        ]

    def _estimate(self, active: SX) -> Body:
        """`ringing` is the error of the linear part. `rough` is what the parabola adds to a straight line,
        which fast modes forget if L is right.
        """
        flow, jacobian, bend = self.flow, self.jacobian, self.d3 - 2 * self.d2

        def error(estimate: SX) -> SX:
            return self.slope.scale.error(self.y, self.end, estimate, self.now, self.dt)

        felt = error(flow.vector) + ca.fmin(jacobian.drift, 1) * error(flow.change)
        return [
            flow.solve,
            Assign((self.ringing, error(flow.estimate))),
            *jacobian.test(flow, self.last, self.k3, self.dt, active),
            Assign((flow.vector, 0)),
            *(s for c in BEND for s in (Assign((flow.vector, flow.vector + c * self.dt * bend)), flow.solve)),
            Assign((flow.change, flow.vector)),
            flow.solve,
            Assign((self.slope.y, self.end), (self.rough, felt)),
        ]
