"""Whether a step has passed over something: a switch, a corner or a narrow feature."""

from collections.abc import Sequence
from functools import reduce

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import largest
from followsuit.engine.integration.features import as_error, plainly_resolved
from followsuit.engine.integration.hull import Hull, share_past
from followsuit.engine.integration.slope import Slope
from followsuit.engine.integration.switches import Corner, crossable
from followsuit.engine.tape import stack

CHATTER = 200
"""Loose corners whose levels keep wavering about zero are sliding, or noise.
After this many such steps they are left to error control."""


class Review:
    """Expressions for a step of `dt`, from samples of the slope's `levels` and `shapes` at `shares` of it.

    They hold while the slope's fields are at the step's end.

    clear       no switch or corner is near enough to need `overshoot`, and none is `crossed`
    overshoot   the share of the step that lies past a switch, or past a corner that it may not cross
    chatter     the slope's next `chatter`
    crossed     whether the step crosses a corner that is not located
    """

    def __init__(
        self,
        slope: Slope,
        levels: Sequence[SX],
        shapes: Sequence[SX],
        shares: Sequence[float],
        dt: SX,
        *,
        parabolic: bool = False,
    ) -> None:
        """With `parabolic`, the state's path is a parabola to within the tolerance."""
        self.slope, self.dt = slope, dt
        self._shapes = [[sample[k] for sample in shapes] for k in range(len(slope.features))]
        self._shares, count = shares, slope.gaps.numel()
        hulls = [Hull([sample[k] for sample in levels], shares) for k in range(slope.levels.numel())]
        self._clear: list[SX] = []
        located = [self._located(k, hull, parabolic) for k, hull in enumerate(hulls[:count])]
        loose = hulls[count:]
        past = [self._loose(k, hull) for k, hull in enumerate(loose)]
        allowed = crossable(loose, [corner.slack for corner in slope.loose])
        forbidden = [ca.if_else(may, 0, share) for may, share in zip(allowed, past, strict=True)]

        self.clear, self.crossed = reduce(ca.logic_and, self._clear, SX(1)), largest(*past) > 0
        # A jump that was not recognised would otherwise shorten the step for ever.
        self.overshoot = ca.fmax(
            (dt > 2 * slope.instant) * largest(*located), (dt > slope.accuracy.brief) * largest(*forbidden)
        )
        self.chatter = stack(*(self._chatter(slope.chatter[k], hull) for k, hull in enumerate(loose)))

    def _located(self, k: int, hull: Hull, parabolic: bool) -> SX:
        """The share of the step that is past a switch or a located corner."""
        slope, part, gap = self.slope, self.slope.parts[k], self.slope.gaps[k]
        if isinstance(part, Corner):
            margins, unsettled = part.margins(hull, gap), slope.unsettled(part.argument)
        else:
            # A parabola cannot cross and come back, since the slope's `approach` keeps its tangent clear.
            straight = parabolic and ca.is_linear(part.argument, stack(slope.t, slope.y))
            points = [hull.points[0], hull.points[-1]] if straight else hull.points
            margins, unsettled = [part.margin(point) for point in points], slope.unsettled(part.held)
        self._clear.append(ca.logic_or(unsettled, reduce(ca.fmin, margins[1:]) >= -gap))
        return ca.if_else(unsettled, 0, share_past(margins, gap))

    def _loose(self, k: int, hull: Hull) -> SX:
        """Likewise for a loose corner."""
        corner, chatter = self.slope.loose[k], self.slope.chatter[k]
        self._clear.append(ca.logic_and(hull.low * hull.high >= 0, ca.logic_not(chatter)))
        ignored = ca.logic_or(self.slope.unsettled(corner.argument), chatter > CHATTER)
        return ca.if_else(ignored, 0, share_past(corner.margins(hull, corner.slack), corner.slack))

    def _chatter(self, count: SX, hull: Hull) -> SX:
        wavers = ca.logic_and(hull.low * hull.high < 0, ca.logic_not(hull.monotone()))
        raised = ca.if_else(count > CHATTER - 1, 2 * CHATTER, count + ca.logic_not(self.overshoot))
        return ca.if_else(wavers, raised, ca.fmax(count - 0.25, 0))

    def plainly_resolved(self) -> SX:
        """From three samples: a quick test that implies a small `coarseness`."""
        return plainly_resolved(self.slope.features, self._shapes)

    def coarseness(self, crossed: SX, span: SX) -> SX:
        """A squared error, which passes 1 if the step was too long for a feature. None is over `span`."""
        slope = self.slope
        ratios = [
            ca.if_else(slope.unsettled(f.argument), 0, f.coarseness(Hull(own, self._shares), crossed))
            for f, own in zip(slope.features, self._shapes, strict=True)
        ]
        return as_error(slope.features, ratios, self.dt, slope.accuracy.brief, span)
