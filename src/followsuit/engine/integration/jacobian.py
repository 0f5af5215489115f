"""The Jacobian that the exponential rule keeps from step to step, and the test that it still fits."""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.integration.linear import POLE, LinearFlow
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, LaneTable, While
from followsuit.engine.tape import stack

NUDGE = 1e-8
"""The length of a finite difference, relative to the state's scale."""
SLOW = 1e-3
"""A state is slow if less than this share of a change in it comes back to it within a step."""


class KeptJacobian:
    """`L` is the Jacobian near `y` by finite differences, which see sliding too.

    `fresh` says that all of it was found for this step, and `good` that all of it is kept for the next.
    After `test`, `misfit` says that a step cannot be trusted, and `drift` is the square of how wrong L is.
    """

    def __init__(self, table: LaneTable, slope: Slope, y: SX) -> None:
        self.slope, self.y, self._memory = slope, y, stack(*slope.history)
        self._pattern = slope.pattern().sparsity()
        self._entries, self._saved = table.field(self._pattern.nnz()), table.field(self._memory.numel())
        self.good, self.fresh, self.misfit, self.drift, self._count = (table.field() for _ in range(5))
        self._probe, self._chosen, self._kept = (table.field(y.numel()) for _ in range(3))
        self._nudge = NUDGE * slope.scale.of(y)
        self.L, self.history = SX(self._pattern, self._entries), [self._entries, self._kept]

    def nearby(self, place: SX) -> Body:
        """Evaluates the slope at `place`, and leaves its history as it was."""
        saved, memory = self._saved, self._memory
        return [Assign((self.slope.y, place), (saved, memory)), *self.slope.nearby, Assign((memory, saved))]

    def refresh(self, k1: SX, active: SX) -> Body:
        """Finds the columns that are not kept, each lane its own. `k1` is the slope at `y`."""
        entries, nudge, chosen = self._entries, self._nudge, self._chosen
        rows, columns = self._pattern.get_triplet()
        wanted = ca.logic_and(active, ca.logic_not(self._kept))
        quotients = (self.slope.rate - k1) * (1 / ca.dot(chosen, nudge))
        column = [
            Assign((chosen, ca.logic_and(wanted, ca.cumsum(wanted) == 1))),
            *self.nearby(self.y + chosen * nudge),
            Assign(
                (entries, ca.if_else(chosen[columns, 0], quotients[rows, 0], entries)),
                (self._kept, self._kept + chosen),
            ),
        ]
        return [
            Assign((self.fresh, ca.logic_not(ca.sum1(self._kept)))),
            While(ca.sum1(wanted), column),
        ]

    def test(self, flow: LinearFlow, point: SX, rate: SX, dt: SX, active: SX) -> Body:
        """An L that is stiffer than the equation would freeze the state unnoticed. So at `point`, where the
        slope is `rate`, an arbitrary offset must shrink under Newton's iteration with L. That leaves
        S (J - L) POLE dt of it.
        """
        n, count, probe, nudge, misfit = self.y.numel(), self._count, self._probe, self._nudge, self.misfit
        size, left = ca.norm_2(probe), probe - flow.vector / nudge
        arbitrary = np.random.default_rng(0).uniform(0.5, 1, n) * (-1) ** np.arange(n)
        iterate = [
            *self.nearby(point + probe * nudge / size),
            Assign((flow.vector, probe * nudge - POLE * dt * size * (self.slope.rate - rate))),
            flow.solve,
            Assign(
                (probe, left),
                (misfit, ca.logic_not(ca.sumsqr(left) < 1e-3)),
                (self.drift, ca.if_else(count, self.drift, ca.sumsqr(left))),
                where=misfit,
            ),
            Assign((count, count + 1)),
        ]
        return [
            Assign((probe, arbitrary), (misfit, active), (count, 0), (self.drift, 0)),
            While(ca.logic_and(misfit, count < 4), iterate),
        ]

    def judge(self, error: SX, dt: SX, whole: SX, active: SX) -> Assign:
        """Keeps L if it has drifted little, or hardly at all where the step's `error` is near its limit.

        No better L can improve on a good step over a `whole` span. After one, the slow states' columns
        need only have drifted little.
        """
        L, near = self.L, self.drift < 1e-3
        good = ca.if_else(error > 0.15, self.drift < 1e-10, near)
        slow = ca.densify(dt * ca.fabs(ca.diag(L)) + dt**2 * ca.sum2(ca.fabs(L * L.T))) < SLOW
        kept = ca.logic_or(good, ca.logic_and(slow, ca.logic_and(whole, near)))
        return Assign((self.good, good), (self._kept, kept), where=active)
