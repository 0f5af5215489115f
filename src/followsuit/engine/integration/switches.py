"""The places where an expression jumps or has a corner, and how far a step is from each."""

from collections.abc import Sequence
from dataclasses import dataclass

import casadi as ca
from casadi import SX

from followsuit.engine.integration.hull import Hull


@dataclass(frozen=True, eq=False)
class Switch:
    """A jump that is held still through a step.

    The symbol `held` stands for `decide(argument)`: a side (-1, 0 or 1), or the integer of a floor.
    `size` is the magnitude of the argument's terms.
    """

    code: int
    argument: SX
    held: SX
    on_state: bool
    size: SX

    @property
    def is_base(self) -> bool:
        """Whether it only names the integer that a state's floor is near. No step ends on that."""
        return self.on_state and self.code == ca.OP_FLOOR

    def decide(self, argument: SX) -> SX:
        if self.code in (ca.OP_LT, ca.OP_LE):
            return 2 * SX.binary(self.code, SX(0), argument) - 1
        return ca.floor(argument) if self.code == ca.OP_FLOOR else ca.sign(argument)

    def margin(self, argument: SX) -> SX:
        """How far the argument is from making `held` wrong. It is negative past that."""
        if self.code == ca.OP_FLOOR:
            return ca.fmin(argument - self.held, self.held + 1 - argument)
        if self.code == ca.OP_SIGN and not self.on_state:  # One on the state is not held at zero.
            return ca.if_else(self.held, self.held * argument, -ca.fabs(argument))
        return self.held * argument

    def approach(self, argument: SX, rate: SX) -> SX:
        """One over the time until the margin is used up, if the argument keeps its rate."""
        if self.code == ca.OP_FLOOR:
            margin = ca.if_else(rate > 0, self.held + 1 - argument, argument - self.held)
            return ca.if_else(margin > 0, ca.fabs(rate) / margin, 0)
        return ca.if_else(self.held * argument > 0, -rate / argument, 0)


@dataclass(frozen=True, eq=False)
class Corner:
    """A zero of `argument` at which an expression changes its form, and which is evaluated as it stands.

    Steps end on one that is `located`. They may cross another, if nothing could hide behind it.
    An argument within `slack` of zero counts as on the corner.
    """

    argument: SX
    slack: SX
    located: bool
    jumps: bool

    @staticmethod
    def margins(hull: Hull, gap: SX) -> list[SX]:
        """Of the control points. A step that starts on the corner keeps to the side that it leaves by."""
        start, second = hull.points[:2]
        side = ca.sign(ca.if_else(ca.fabs(start) > gap, start, second))
        return [side * point for point in hull.points]

    @staticmethod
    def approach(argument: SX, rate: SX, gap: SX) -> SX:
        """As for a switch, but to just past the corner, so that the next step has the rate beyond it."""
        return ca.if_else(ca.fabs(argument) > gap, -rate / (argument + ca.sign(argument) * gap / 2), 0)


def crossable(hulls: Sequence[Hull], gaps: Sequence[SX]) -> list[SX]:
    """For each corner, whether a step may cross it: straight through, and with no other one near."""
    near = sum(
        ca.logic_and(hull.distance <= 2 * hull.spread, hull.spread > gap)
        for hull, gap in zip(hulls, gaps, strict=True)
    )
    return [ca.logic_and(near <= 1, hull.monotone()) for hull in hulls]
