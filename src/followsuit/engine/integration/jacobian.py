"""The Jacobian that the exponential rule keeps from step to step, and the test that it still fits."""

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.integration.linear import POLE, LinearFlow
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, If, Table, While
from followsuit.engine.tape import stack

NUDGE = 1e-8
"""The length of a finite difference, relative to the state's scale."""


class KeptJacobian:
    """`L` is the Jacobian near `y` by finite differences, which see sliding too. `good` says to keep it.

    After `test`, `misfit` says that a step cannot be trusted, and `drift` is the square of how wrong L is.
    """

    def __init__(self, table: Table, slope: Slope, y: SX) -> None:
        self.slope, self.y, self._memory = slope, y, stack(*slope.history)
        self._pattern = slope.pattern().sparsity()
        self._entries, self._saved = table.field(self._pattern.nnz()), table.field(self._memory.numel())
        self.good, self.fresh, self.misfit, self.drift, self._count = (table.field() for _ in range(5))
        self._probe, self._nudge = table.field(y.numel()), NUDGE * slope.scale.of(y)
        self.L, self.history = SX(self._pattern, self._entries), [self._entries, self.good]

    def nearby(self, place: SX) -> Body:
        """Evaluates the slope at `place`, and leaves its history as it was."""
        saved, memory = self._saved, self._memory
        return [Assign((self.slope.y, place), (saved, memory)), *self.slope.nearby, Assign((memory, saved))]

    def refresh(self, k1: SX, active: SX) -> Body:
        """Finds L anew unless it is `good`. `k1` is the slope at `y`."""
        n, count, entries, nudge = self.y.numel(), self._count, self._entries, self._nudge
        rows, columns = self._pattern.get_triplet()
        chosen = ca.logic_and(self.fresh, SX(range(n)) == count)
        quotients = (self.slope.rate - k1) * (1 / ca.dot(chosen, nudge))
        column = [
            *self.nearby(self.y + chosen * nudge),
            Assign(
                (entries, ca.if_else(chosen[columns, 0], quotients[rows, 0], entries)), (count, count + 1)
            ),
        ]
        return [
            Assign((self.fresh, ca.logic_and(active, ca.logic_not(self.good))), (count, 0)),
            If(self.fresh, [While(count < n, column)]),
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

    def judge(self, error: SX, active: SX) -> Assign:
        """Keeps L if it has drifted little, or hardly at all where the step's `error` is near its limit."""
        return Assign((self.good, self.drift < ca.if_else(error > 0.15, 1e-10, 1e-3)), where=active)
