"""Kutta's third-order pair, with a step size for every lane: for short spans between ticks."""

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import Accuracy, fit_step, next_step
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, If, Routine, Table, While
from followsuit.engine.tape import stack


class Kutta:
    """`advance` takes the field `y` from `now` to `end`. It needs three slopes a step, and checks the
    result against the midpoint rule. A lane that fails stays where it was, with its `breakdown` set.
    """

    def __init__(self, table: Table, y: SX, t: SX, point: SX, rate: SX, accuracy: Accuracy, span: SX) -> None:
        """`rate` is an expression of the fields `t` and `point`. No span is longer than `span`."""
        self.now, self.end = now, end = table.field(), table.field()
        self.breakdown, self.failed_at = table.field(kept=True), table.field(kept=True)
        self.tries, self.step = table.field(kept=True), table.field()
        dt, wanted, debt, active, hard, overshoot = (table.field() for _ in range(6))
        k1, k2, estimate = (table.field(y.numel()) for _ in range(3))
        slope = Slope(table, t, point, rate, accuracy.tolerance, wanted)
        k = slope.rate
        self.history = stack(self.breakdown, self.failed_at, self.tries, self.step, *slope.history)
        """All that one span leaves for the next, apart from `y`."""
        longest = 1.01 * (ca.fmin(span, accuracy.watchful) if slope.varies else span)
        finished = dt >= end - now

        error = accuracy.error(point, estimate)
        accepted = ca.logic_and(error <= 1, ca.logic_not(overshoot))
        growth = 1 / ca.sqrt(ca.sqrt(ca.sqrt(error)))
        controlled = Assign(
            (y, ca.if_else(accepted, point, y)),
            (now, ca.if_else(accepted, ca.if_else(finished, end, now + dt), now)),
            (self.step, next_step(wanted, dt, growth, overshoot, accepted)),
            (debt, accuracy.debt(debt, accepted * dt)),
            (active, ca.logic_not(ca.logic_and(accepted, finished))),
            (self.tries, self.tries + ca.logic_not(ca.logic_and(accepted, finished))),
            where=hard,
        )
        hopeless = ca.logic_and(active, accuracy.hopeless(debt, self.step, now))
        given_up = Assign(
            (self.breakdown, accuracy.breakdown(y, ca.vertcat(k1, k2, k))),
            (self.failed_at, now),
            (active, 0),
            where=hopeless,
        )

        # Most ticks are one step that is well within the tolerance. They skip the divisions and roots.
        plainly_good = ca.logic_and(ca.sumsqr(estimate) < accuracy.tolerance**2 / 4, accuracy.bounded(point))
        easy = ca.logic_and(
            ca.logic_and(active, finished), ca.logic_and(plainly_good, ca.logic_not(overshoot))
        )
        attempt = [
            Assign(
                (t, now), (point, y), (wanted, ca.if_else(self.step, ca.fmin(self.step, longest), longest))
            ),
            *slope.first,
            Assign((k1, k), (dt, fit_step(wanted, end - now, slope.approach))),
            Assign((t, now + dt / 2), (point, y + dt / 2 * k1)),
            *slope.later,
            Assign((k2, k), (t, now + dt), (point, y + dt * (2 * k - k1))),
            *slope.later,
            Assign(
                (point, y + dt * (1 / 6) * (k1 + 4 * k2 + k)), (estimate, dt * (1 / 6) * (k1 - 2 * k2 + k))
            ),
            Assign((overshoot, slope.overshoot())),
            Assign(
                (y, ca.if_else(easy, point, y)), (hard, ca.logic_and(active, ca.logic_not(easy))), (active, 0)
            ),
            If(hard, [controlled, given_up]),
        ]
        begin = Assign((debt, 0), (active, ca.logic_and(end > now, ca.logic_not(self.breakdown))))
        self.advance = Routine([begin, While(active, attempt)] if y.numel() else [])
        """`tries` counts the steps beyond the one that ends each span."""
