"""What a cohort, or the leader, carries through a Dormand-Prince step."""

from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.integration import dormand_prince as scheme
from followsuit.engine.integration.control import Accuracy
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Table
from followsuit.engine.tape import stack
from followsuit.simulation.loops.loop import Verdict


class Mover:
    """A state `y` with its slopes. `extras` is the rest of the slope's result, kept in `end` after a step."""

    def __init__(self, table: Table, y: SX, slope: Slope, dt: SX, accuracy: Accuracy) -> None:
        self.y, self.slope, self.point, self.dt, self.accuracy = y, slope, slope.y, dt, accuracy
        self.k = [table.field(y.numel()) for _ in scheme.NODES[1:]]
        self.k.append(self.k[1])  # Nothing needs the second slope once the last is known.
        self.extras = slope.result[y.numel() :, 0]
        self.end_state, self.end = table.field(y.numel()), table.field(self.extras.numel())
        self.verdict = Verdict(*(table.field(kept=True) for _ in range(3)))

    def _blend(self, weights: Sequence[SX | float]) -> SX:
        return sum((weight * k for weight, k in zip(weights, self.k, strict=False)), SX.zeros(self.y.shape))

    def move(self, weights: Sequence[SX | float]) -> Assign:
        return Assign((self.point, self.y + self.dt * self._blend(weights)))

    def error(self) -> SX:
        """Of the step to `point`. It is good up to 1."""
        caution = ca.if_else(self.slope.cornered, scheme.CORNER_CAUTION, 1)
        return self.accuracy.error(self.point, caution * self.dt * self._blend(scheme.ERROR))

    def keep_end(self) -> Assign:
        return Assign((self.end_state, self.point), (self.end, self.extras))

    def accept(self, where: SX | None) -> Assign:
        return Assign((self.y, self.end_state), (self.k[0], self.k[-1]), where=where)

    def judge(self, time: SX, watched: SX, where: SX) -> Assign:
        """A NaN spreads one hop a stage, so its source has the most. Otherwise the fastest is at fault."""
        undefined = sum(ca.logic_not(ca.sumsqr(stack(k, watched)) < ca.inf) for k in self.k)
        speed = ca.log1p(ca.fmin(1e300, ca.sumsqr(stack(self.k[0], watched)))) / 1000
        verdict, why = self.verdict, self.accuracy.breakdown(stack(self.y, watched), stack(*self.k, watched))
        found = (verdict.breakdown, why), (verdict.time, time), (verdict.blame, undefined + speed)
        return Assign(*found, where=where)
