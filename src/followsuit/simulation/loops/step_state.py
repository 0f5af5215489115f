"""What a group, or the leader, carries through a Dormand-Prince step."""

from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.integration import dormand_prince as scheme
from followsuit.engine.integration.review import Review
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, If, LaneTable
from followsuit.engine.tape import stack
from followsuit.simulation.loops.loop import FailureFields


class StepState:
    """A state `y` with its slopes. `extras` is the rest of the slope's result, kept in `end` after a step.

    `review` then sets the step's squared `error`, which is good up to 1, and its `overshoot`.
    """

    def __init__(self, table: LaneTable, y: SX, slope: Slope, t: SX, dt: SX) -> None:
        self.y, self.slope, self.point, self.t, self.dt = y, slope, slope.y, t, dt
        self.k = [table.field(y.numel()) for _ in scheme.NODES[1:]]
        self.k.append(self.k[1])  # Nothing needs the second slope once the last is known.
        self.extras = slope.result[y.numel() :, 0]
        self.end_state, self.end = table.field(y.numel()), table.field(self.extras.numel())
        self.error, self.overshoot, self._crossed, self._second = (table.field() for _ in range(4))
        self._levels = {stage: table.field(slope.seen.numel()) for stage in scheme.SAMPLED}
        self._shapes = {stage: table.field(slope.shapes.numel()) for stage in scheme.SAMPLED}
        self._saved = table.field(stack(y, *slope.history).numel())
        self.verdict = FailureFields(*(table.field(kept=True) for _ in range(3)))

    def _blend(self, weights: Sequence[SX | float]) -> SX:
        return sum((weight * k for weight, k in zip(weights, self.k, strict=False)), SX.zeros(self.y.shape))

    def at(self, weights: Sequence[SX | float]) -> SX:
        """The state at a point of the step."""
        return self.y + self.dt * self._blend(weights)

    def move(self, weights: Sequence[SX | float]) -> Assign:
        return Assign((self.point, self.at(weights)))

    def keep(self, stage: int, where: SX | None = None) -> Body:
        """Keeps what the slope has just found."""
        pairs = [(self.k[stage], self.slope.rate)]
        if stage == 1:  # For `judge`, since the last slope takes this one's place.
            pairs.append((self._second, ca.sum1(self.slope.rate)))
        if stage in scheme.SAMPLED:
            pairs += [(self._levels[stage], self.slope.seen), (self._shapes[stage], self.slope.shapes)]
        return [Assign(*pairs, where=where)]

    def _span(self) -> SX:
        """The step's length, or more where a corner makes the error's estimate fall short."""
        slope = self.slope
        rough = ca.logic_or(slope.cornered, self._crossed) if slope.loose else slope.cornered
        return ca.if_else(rough, scheme.CORNER_CAUTION, 1) * self.dt

    def _estimate(self) -> SX:
        return self._span() * self._blend(scheme.ERROR)

    def review(self, longest: SX) -> Body:
        """Follows the last stage."""
        slope, crossed, shares = self.slope, self._crossed, [scheme.NODES[s] for s in scheme.SAMPLED]
        review = Review(slope, list(self._levels.values()), list(self._shapes.values()), shares, self.dt)
        eventful = [
            Assign(
                (self.overshoot, review.overshoot), (crossed, review.crossed), (slope.chatter, review.chatter)
            )
        ]
        error = slope.scale.error(self.y, self.point, self._estimate(), self.t, self.dt)
        return [
            Assign((self.end_state, self.point), (self.end, self.extras), (self.overshoot, 0), (crossed, 0)),
            *([If(ca.logic_not(review.clear), eventful)] if slope.levels.numel() else []),
            slope.scale.note(self.y),
            Assign((self.error, ca.fmax(error, review.coarseness(crossed, longest)))),
            *(
                [slope.scale.relax(self.y, self.point, self._estimate(), self.dt, self.dt)]
                if slope.steep
                else []
            ),
        ]

    def may_be_noise(self) -> SX:
        """After a step that failed."""
        return self.slope.scale.may_be_noise(self.y, self._estimate())

    def save(self) -> Assign:
        """Comes before the scale's probe, and moves the state by a rounding error."""
        rounded = self.slope.scale.rounded(self.y, self.error)
        return Assign((self._saved, [self.y, *self.slope.history]), (self.y, rounded))

    def allow_for_noise(self, where: SX) -> Body:
        """Follows `save` and an evaluation at the scale's probe."""
        slope, where = self.slope, ca.logic_and(where, ca.logic_not(self.slope.jumped(self._levels[0])))
        raised = slope.scale.allow_for(self.y, self.k[0], slope.rate, self._estimate(), self._span(), where)
        return [Assign((stack(self.y, *slope.history), self._saved)), raised]

    def accept(self, where: SX | None) -> Assign:
        samples = [(own[0], own[scheme.SAMPLED[-1]]) for own in (self._levels, self._shapes)]
        return Assign((self.y, self.end_state), (self.k[0], self.k[-1]), *samples, where=where)

    def judge(self, time: SX, watched: SX, where: SX) -> Assign:
        """A NaN spreads one hop a stage, so its source has the most. Otherwise the fastest is at fault."""
        slopes = [self.k[0], self._second, *self.k[2:]]
        undefined = sum(ca.logic_not(ca.sumsqr(stack(k, watched)) < ca.inf) for k in slopes)
        speed = ca.log1p(ca.fmin(1e300, ca.sumsqr(stack(self.k[0], watched)))) / 1000
        why = self.slope.accuracy.breakdown(stack(self.y, watched), stack(*self.k, watched))
        verdict = self.verdict
        found = (verdict.breakdown, why), (verdict.time, time), (verdict.blame, undefined + speed)
        return Assign(*found, where=where)
