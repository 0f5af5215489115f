"""Keeps steps short enough to see every bump, wave and spike of a smooth function.

Error control knows only the rates that it samples, so it may step over a narrow Gaussian or meet a
sine at the same phase each time. Here the argument of each such function may move only so far in a step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import reduce

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import largest
from followsuit.engine.integration.hull import Hull


class FeatureKind(Enum):
    WAVE = auto()
    """A sine, which is alike everywhere."""
    PHASE = auto()
    """A sine of the state that only adds to the rates. Error control sees it at any uneven steps."""
    STAIR = auto()
    """A floor, of which a step may reach only the nearest jump."""
    BEND = auto()
    """A function like tanh or exp, which turns where its argument is near zero."""
    POLE = auto()
    """A denominator, which matters in proportion to its distance from zero."""


TRAVEL = {
    FeatureKind.WAVE: 1.5,
    FeatureKind.PHASE: 1.5,
    FeatureKind.STAIR: 0.45,
    FeatureKind.BEND: 2.0,
    FeatureKind.POLE: 0.0,
}
"""How far an argument may move in a step."""
REACH = 2.0
"""That of a BEND or POLE may also move this many times its distance from zero."""
PHASE_STEP = 30
"""A PHASE shortens no step below this many brief ones, so that a state that runs away ends its run soon."""


@dataclass(frozen=True, eq=False)
class Feature:
    shape: FeatureKind
    argument: SX
    noise: SX = field(default_factory=lambda: SX(0))
    """A movement of the argument that rounding could explain."""

    def coarseness(self, hull: Hull, cornered: SX) -> SX:
        """How far the argument moved, over how far it may. A hull can miss the tip of a corner."""
        allowed = TRAVEL[self.shape] + self.noise
        if self.shape in (FeatureKind.BEND, FeatureKind.POLE):
            allowed += ca.if_else(cornered, REACH / 4, REACH) * hull.distance
        moved = hull.spread > 0
        if (
            self.shape is FeatureKind.POLE
        ):  # One that changes sign cannot hide, and is usually cancelled, as in sin(x)/x.
            moved = ca.logic_and(moved, hull.points[0] * hull.points[-1] > 0)
        return ca.if_else(moved, hull.spread / allowed, 0)


def plainly_resolved(features: Sequence[Feature], samples: Sequence[Sequence[SX]]) -> SX:
    """A quick test that implies a small coarseness, from each argument at a step's start, middle and end.

    Their hull spreads by under 2.5 times the root of what is `moved` here.
    """
    waves, tests = SX(0), []
    for feature, (start, middle, end) in zip(features, samples, strict=True):
        moved, allowed = (middle - start) ** 2 + (end - start) ** 2, (TRAVEL[feature.shape] / 4) ** 2
        if feature.shape in (FeatureKind.WAVE, FeatureKind.PHASE):
            waves += moved
        else:
            tests.append(moved <= allowed + (feature.shape is not FeatureKind.STAIR) / 64 * start**2)
    return reduce(ca.logic_and, tests, waves <= (TRAVEL[FeatureKind.WAVE] / 4) ** 2)


def as_error(features: Sequence[Feature], ratios: Sequence[SX], dt: SX, brief: SX, span: SX) -> SX:
    """The features' coarseness as a squared error for the step control. No step is longer than `span`."""
    least = {FeatureKind.PHASE: ca.fmin(PHASE_STEP * brief, 0.37 * span)}
    limited = (
        ca.fmin(dt / least.get(f.shape, brief), ratio) for f, ratio in zip(features, ratios, strict=True)
    )
    return largest(*limited) ** 8
