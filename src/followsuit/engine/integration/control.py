"""Step-size control, and the signs by which an integration has failed."""

from dataclasses import dataclass
from enum import IntEnum

import casadi as ca
from casadi import SX

STRETCH = 1e-9
"""The share by which a step may grow so as to leave no sliver of its span."""
MOST_DEBT = 20_000
"""How many steps in a row may fall short of `Accuracy.usual` before the run counts as stalled."""


class Breakdown(IntEnum):
    UNBOUNDED = 1
    UNDEFINED = 2
    STALLED = 3
    STIFF = 4
    """No failure, but a call for other machine code. It outranks the rest."""


@dataclass(frozen=True, eq=False)
class Accuracy:
    tolerance: SX
    """Of one step's error, relative to each state's `Scale`."""
    bound: SX
    """A state this large has diverged."""
    usual: SX
    """A run whose steps stay shorter than this would never end."""
    watchful: SX
    """The longest step where time drives the equation, so that no row of a table is stepped over."""

    def instant(self, t: SX) -> SX:
        """Times that are closer than this are not told apart."""
        return self.usual * (100 * self.tolerance + 2e-6) + 4e-15 * ca.fabs(t)

    @property
    def brief(self) -> SX:
        """The search for narrow features shortens no step below this, so that noise cannot stall a run."""
        return 100 * self.usual

    def bounded(self, y: SX) -> SX:
        return ca.sumsqr(y) < self.bound**2

    def debt(self, debt: SX, advanced: SX) -> SX:
        return ca.fmax(debt + 1 - advanced / self.usual, 0)

    def hopeless(self, debt: SX, step: SX, t: SX) -> SX:
        return ca.logic_or(debt > MOST_DEBT, step < 1e-16 * (t + self.usual))

    def breakdown(self, y: SX, rates: SX) -> SX:
        """Why steps from `y` keep failing, given the rates that the last one met."""
        other = ca.if_else(ca.sumsqr(rates) < ca.inf, Breakdown.STALLED, Breakdown.UNDEFINED)
        return ca.if_else(ca.sumsqr(y) > 1e-12 * self.bound**2, Breakdown.UNBOUNDED, other)


def largest(*parts: SX) -> SX:
    """The largest entry, or zero if there is none."""
    entries = ca.vertcat(*parts)
    return ca.mmax(entries) if entries.numel() else SX(0)


def finite(value: SX) -> SX:
    """With zero for what is infinite or NaN."""
    return ca.if_else(ca.fabs(value) < ca.inf, value, 0)


def next_step(wanted: SX, taken: SX, growth: SX, overshoot: SX, accepted: SX) -> SX:
    """The step to try next. One that an event cut short leaves `wanted` as it was."""
    step = taken * ca.fmin(ca.fmax(0.9 * growth, 0.2), 5)
    step = ca.if_else(ca.logic_and(accepted, growth > 1.2), ca.fmax(step, wanted * (taken < wanted)), step)
    return ca.if_else(
        overshoot, ca.fmin(step, taken * ca.fmax(1 - ca.fmax(overshoot, 2 * STRETCH), 0.05)), step
    )


def fit_step(wanted: SX, left: SX, approach: SX) -> SX:
    """The step to take: no further than the next switch, or than what is `left`."""
    step = ca.if_else((1 + STRETCH) * wanted >= left, left, wanted)
    return ca.if_else(step * approach > 1, 1 / approach, step)
