"""What each state's error is measured against, so that accuracy does not depend on the units."""

from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import Accuracy, finite, largest
from followsuit.engine.program import Assign, LaneTable

LEAST = 1e-24
"""A state that has never been larger than this counts as zero."""
NOISE_MARGIN = 16
PATIENCE = 100


def _capped(size: SX) -> SX:
    """A large state may shrink, as an error does, and should then still be accurate."""
    return ca.fmin(size, ca.fmax(1, 1e-3 * size))


class Scale:
    """A state's scale is |y| + `floor`. The floor is the largest |y| so far, within `_capped`.

    A state that holds nothing but rounding errors has no such scale, and every step would fail on it.
    So when a step fails only on small states, the rates are found again a `probe` further on. If they
    have already changed by as much as the step's error, `allow_for` raises the floors to that noise.
    """

    def __init__(self, table: LaneTable, size: int, accuracy: Accuracy, least: Sequence[float] = ()) -> None:
        """`least` gives the first floors of the leading states, where their units are known."""
        self._least = SX([max(floor, LEAST) for floor in (*least, *[0] * (size - len(least)))])
        self.floor, self.short, self.accuracy = table.field(size), table.field(), accuracy
        self.blur = SX.zeros(size)
        """How far the rates are known to be off in this step."""

    def of(self, y: SX) -> SX:
        return ca.fabs(y) + self.floor

    def note(self, y: SX, where: SX | None = None) -> Assign:
        """Takes in a state that was reached."""
        return Assign(
            (self.floor, ca.fmax(ca.fmax(self.floor, self._least), _capped(ca.fabs(y)))), where=where
        )

    def error(self, y: SX, end: SX, estimate: SX, t: SX, dt: SX, foresight: float = 0) -> SX:
        """The square of the scaled error: a step from `y` to `end` is good up to 1. It is never NaN.

        What the state covers in an instant is allowed too, or none could leave zero as a power of time.
        One that is larger than ever is measured against where `foresight` such steps would take it.
        One that is still zero has no scale for a jump in its rate, so within an instant each is at least 1.
        """
        instant, change, scale = self.accuracy.instant(t), ca.fabs(end - y), self.of(end)
        if foresight:
            scale = ca.fmax(scale, ca.if_else(ca.fabs(end) > self.floor, ca.fmin(foresight * change, 1), 0))
        scale += dt < instant
        allowed = self.accuracy.tolerance * scale + instant / (dt + instant) * change
        error = ca.sumsqr(estimate / (allowed + dt * self.blur))
        return ca.if_else(ca.logic_and(error < ca.inf, self.accuracy.bounded(end)), error, ca.inf)

    def _ceiling(self, y: SX) -> SX:
        return ca.fmax(1, 1e-3 * largest(ca.fabs(y)))

    def relax(self, y: SX, end: SX, estimate: SX, dt: SX, where: SX) -> Assign:
        """A root makes a state ever stiffer towards zero, so one that has hardly left rest would stall.

        After PATIENCE steps that are shorter than brief, each step doubles the floors that hold it back.
        """
        abrupt = 2 * ca.fabs(end - y) > ca.fabs(y)
        strained = ca.logic_or(abrupt, 20 * ca.fabs(estimate) > self.accuracy.tolerance * self.of(y))
        short = ca.fmin(ca.fmax(self.short + 1 - dt / self.accuracy.brief, 0), PATIENCE)
        raised = (short == PATIENCE) * strained * ca.fmin(2 * self.floor, self._ceiling(y))
        return Assign((self.floor, ca.fmax(self.floor, raised)), (self.short, short), where=where)

    def may_be_noise(self, y: SX, estimate: SX) -> SX:
        """Whether a step fails on this `estimate`, but would pass with the highest floors."""
        own, highest = (ca.sumsqr(estimate / (ca.fabs(y) + f)) for f in (self.floor, self._ceiling(y)))
        return ca.logic_and(own > self.accuracy.tolerance**2, highest < self.accuracy.tolerance**2)

    def probe(self, t: SX, dt: SX) -> SX:
        """A share of the step that changes nothing but the rounding."""
        instant = self.accuracy.instant(t)
        return 1e-10 + instant / (dt + instant)

    @staticmethod
    def rounded(y: SX, seed: SX) -> SX:
        """With other last bits, which a probe may not change in a slow state. Each `seed` gives its own."""
        phase = finite(ca.log(seed)) * SX([1e3 * (k + 2) ** 0.5 for k in range(y.numel())])
        return y + 2e-15 * (phase - ca.floor(phase) - 0.5) * y

    def allow_for(self, y: SX, rate: SX, probed: SX, estimate: SX, dt: SX, where: SX) -> Assign:
        """A state that is all noise passes its floor to the others, which it may drive."""
        change = finite(ca.fabs(probed - rate))
        fails = 4 * ca.fabs(estimate) > self.accuracy.tolerance * self.of(y)
        noise = ca.if_else(
            ca.logic_and(fails, 2 * change * dt >= ca.fabs(estimate)), NOISE_MARGIN * change, 0
        )
        floor = noise * (dt / self.accuracy.tolerance)
        idle = ca.logic_and(ca.fabs(rate) <= noise, ca.fabs(y) <= floor)
        floor = ca.fmin(ca.fmax(floor, largest(idle * floor)), self._ceiling(y))
        return Assign((self.floor, ca.fmax(self.floor, floor)), where=where)
