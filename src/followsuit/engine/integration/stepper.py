"""Integration over the short spans between ticks, with a step size and a method for every lane."""

from collections.abc import Sequence
from enum import Enum, auto

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import Accuracy, Breakdown, fit_step, next_step
from followsuit.engine.integration.exponential import Exponential
from followsuit.engine.integration.linear import affordable
from followsuit.engine.integration.review import Review
from followsuit.engine.integration.slope import Slope
from followsuit.engine.program import Assign, Body, If, LaneTable, Rarely, Routine, While
from followsuit.engine.tape import stack

FAST = 3
"""A mode is fast if a span holds this many of its time constants."""
FREE_STEPS, PATIENCE = 6, 300
"""A lane is stiff once fast modes have cost it PATIENCE steps beyond FREE_STEPS a span."""
FORESIGHT = 200
"""Kutta's rule takes about this many steps for one cycle of an oscillation."""
PRICE, CREDIT = 5, 100
"""In explicit steps: what an exponential one costs, and how much a lane may lose on them."""


class Stiffness(Enum):
    """What a stiff lane does. The code to TREAT it is slow to compile, so a first try can just REPORT it,
    as `Breakdown.STIFF`. Until a lane is stiff, all three give the same bits.
    """

    ENDURE = auto()
    REPORT = auto()
    TREAT = auto()


class Stepper:
    """`advance` takes the field `y` from `now` to `end`. A lane that fails stays where it was, with its
    `breakdown` set. `tries` counts the steps beyond the one that ends each span.
    """

    def __init__(
        self,
        table: LaneTable,
        y: SX,
        t: SX,
        point: SX,
        rate: SX,
        accuracy: Accuracy,
        span: SX,
        stiffness: Stiffness = Stiffness.ENDURE,
        least: Sequence[float] = (),
    ) -> None:
        """`rate` is an expression of the fields `t` and `point`. No span is longer than `span`.
        `least` is for the `Scale`.
        """
        self.table, self.y, self.accuracy = table, y, accuracy
        self.now, self.end, self.step, self.dt, self.wanted, self.debt = (table.field() for _ in range(6))
        self.breakdown, self.failed_at, self.tries = (table.field(kept=True) for _ in range(3))
        self.active = active = table.field()
        self.k1, self.hard, self.pace = table.field(y.numel()), table.field(), table.field()
        """`pace` is the mean of the last explicit steps."""
        self.slope = Slope(table, t, point, rate, accuracy, self.wanted, active=active, least=least)
        self.history = [self.breakdown, self.failed_at, self.tries, self.step, *self.slope.history]
        """All that one span leaves for the next, apart from `y`."""
        self.longest = 1.01 * (ca.fmin(span, accuracy.watchful) if self.slope.varies else span)
        self.finished = self.dt >= self.end - self.now

        if not y.numel():
            self.advance = Routine([])
            return
        begin = [(self.debt, 0), (active, ca.logic_and(self.end > self.now, ca.logic_not(self.breakdown)))]
        if stiffness is Stiffness.ENDURE or not affordable(self.slope.pattern()):
            attempt = self._kutta()
        elif stiffness is Stiffness.REPORT:
            attempt = self._kutta((self.breakdown, Breakdown.STIFF), (self.hard, 0))
        else:
            start, credit, opening, later, waiting = (table.field() for _ in range(5))
            self.history += [credit, opening, later]
            begin.append((start, self.now))
            stiff = credit > 0
            attempt = [
                Assign((waiting, active * stiff), (active, active * ca.logic_not(stiff))),
                If(active, self._kutta((credit, CREDIT), (opening, self.step), (later, self.step))),
                Assign((active, waiting), (waiting, active)),
                If(active, self._exponential(self.now == start, credit, opening, later)),
                Assign((active, active + waiting)),
            ]
        self.advance = Routine([Assign(*begin), While(active, attempt)])

    def _begin(self, step: SX) -> Body:
        slope, wanted = self.slope, ca.if_else(step, ca.fmin(step, self.longest), self.longest)
        return [
            Assign((slope.t, self.now), (slope.y, self.y), (self.wanted, wanted)),
            *slope.first,
            Assign(
                (self.k1, slope.rate), (self.dt, fit_step(self.wanted, self.end - self.now, slope.approach))
            ),
        ]

    def _review(self, review: Review, error: SX, eventful: SX) -> tuple[Routine, SX, SX]:
        """Fills two new fields: the step's squared error or coarseness, and its overshoot."""
        worst, overshoot = self.table.field(), self.table.field()
        verdict = Assign(
            (worst, ca.fmax(worst, review.coarseness(review.crossed, self.longest))),
            (overshoot, review.overshoot),
            (self.slope.chatter, review.chatter),
            where=eventful,
        )
        return Routine([Assign((worst, error), (overshoot, 0)), If(eventful, [verdict])]), worst, overshoot

    def _judge(self, error: SX, overshoot: SX) -> tuple[SX, SX, list[tuple[SX, SX]]]:
        """Whether the step to `slope.y` is accepted, the one to try next, and what to assign."""
        accepted = ca.logic_and(error <= 1, ca.logic_not(overshoot))
        growth, unfinished = 1 / ca.sqrt(ca.sqrt(ca.sqrt(error))), ca.logic_not(accepted * self.finished)
        changes = [
            (self.y, ca.if_else(accepted, self.slope.y, self.y)),
            (
                self.now,
                ca.if_else(accepted, ca.if_else(self.finished, self.end, self.now + self.dt), self.now),
            ),
            (self.debt, self.accuracy.debt(self.debt, accepted * self.dt)),
            (self.active, unfinished),
            (self.tries, self.tries + unfinished),
        ]
        return accepted, next_step(self.wanted, self.dt, growth, overshoot, accepted), changes

    def _kutta(self, *if_stiff: tuple[SX, object]) -> Body:
        """A try of Kutta's third-order rule. Its three slopes are checked against the midpoint rule."""
        table, accuracy, slope, active, hard = self.table, self.accuracy, self.slope, self.active, self.hard
        y, now, dt, k1, t, point, k = self.y, self.now, self.dt, self.k1, slope.t, slope.y, slope.rate
        k2, estimate, rejected = table.field(y.numel()), table.field(y.numel()), table.field()
        levels = [table.field(slope.levels.numel()) for _ in range(3)]
        shapes = [table.field(slope.shapes.numel()) for _ in range(3)]
        eventful = table.field()
        review = Review(slope, levels, shapes, (0, 0.5, 1), dt, parabolic=True)
        reviewed, *verdict = self._review(
            review, slope.scale.error(y, point, estimate, now, dt, FORESIGHT), eventful
        )
        accepted, step, changes = self._judge(*verdict)
        watch = [self._watch(accepted, estimate + dt * (k1 - k2), *if_stiff)] if if_stiff else []
        given_up = Assign(
            (self.breakdown, accuracy.breakdown(y, ca.vertcat(k1, k2, k))),
            (self.failed_at, now),
            (active, 0),
            where=ca.logic_and(active, accuracy.hopeless(self.debt, self.step, now)),
        )

        # Most ticks are one step that is well within the tolerance. They skip the divisions and roots.
        weights = table.field(y.numel())
        self.history.append(weights)
        small = ca.logic_and(
            self.step, ca.sumsqr(estimate * weights) < 1 / 4
        )  # The first step has no weights.
        plainly_good = ca.logic_and(small, accuracy.bounded(point))
        uneventful = ca.logic_and(review.clear, review.plainly_resolved())
        easy = ca.logic_and(ca.logic_and(active, self.finished), ca.logic_and(plainly_good, uneventful))
        halfway = stack(now + dt / 2, y + dt * (1 / 24) * (5 * k1 + 8 * k2 - k))
        judged: Body = [
            slope.scale.note(y, where=hard),
            reviewed,
            *([slope.scale.relax(y, point, estimate, dt, hard)] if slope.steep else []),
            *watch,
            Assign((weights, 1 / (accuracy.tolerance * slope.scale.floor)), where=hard),
            Assign(*changes, (self.step, step), (rejected, ca.logic_not(accepted)), where=hard),
            given_up,
        ]
        return [
            *self._begin(self.step),
            Assign((levels[0], slope.seen), (shapes[0], slope.shapes)),
            Assign((t, now + dt / 2), (point, y + dt / 2 * k1)),
            *slope.later,
            Assign((k2, k), (shapes[1], slope.shapes), (t, now + dt), (point, y + dt * (2 * k - k1))),
            *slope.later,
            Assign(
                (point, y + dt * (1 / 6) * (k1 + 4 * k2 + k)),
                (estimate, dt * (1 / 6) * (k1 - 2 * k2 + k)),
                (shapes[2], slope.shapes),
            ),
            # The stages' points are off the path by too much to tell whether it crosses a switch.
            Assign(
                (levels[1], ca.substitute(slope.levels, stack(t, point), halfway)), (levels[2], slope.levels)
            ),
            Assign(
                (y, ca.if_else(easy, point, y)),
                (hard, ca.logic_and(active, ca.logic_not(easy))),
                (active, 0),
                (eventful, ca.logic_and(active, ca.logic_not(uneventful))),
                (rejected, 0),
            ),
            Rarely(hard, [*judged, If(rejected, self._allow_for_noise(estimate, rejected))]),
        ]

    def _allow_for_noise(self, estimate: SX, rejected: SX) -> Body:
        slope, scale, table = self.slope, self.slope.scale, self.table
        doubted, rate, levels = table.field(), table.field(self.y.numel()), table.field(slope.seen.numel())
        shift, smooth = scale.probe(self.now, self.dt) * self.dt, ca.logic_not(slope.jumped(levels))
        probe: Body = [
            Assign((slope.t, self.now), (slope.y, self.y)),
            slope.plain,
            Assign(
                (rate, slope.rate),
                (levels, slope.seen),
                (slope.t, self.now + shift),
                (slope.y, scale.rounded(self.y, ca.sumsqr(estimate)) + shift * self.k1),
            ),
            slope.plain,
            scale.allow_for(self.y, rate, slope.rate, estimate, self.dt, ca.logic_and(doubted, smooth)),
        ]
        return [
            Assign((doubted, ca.logic_and(rejected, scale.may_be_noise(self.y, estimate)))),
            If(doubted, probe),
        ]

    def _watch(self, accepted: SX, offset: SX, *if_stiff: tuple[SX, object]) -> If:
        """Counts the short steps that meet a fast mode. A step's last slope and the next one's first are
        taken at one time and `offset` apart, so their difference shows how fast.
        """
        table, now, longest, floor = self.table, self.now, self.longest, self.slope.scale.floor
        k3, apart, due = table.field(self.y.numel()), table.field(), table.field()
        self.history += [k3, apart, due, self.pace]
        short = ca.logic_and(self.hard, self.wanted * (FREE_STEPS - 1) < longest)
        fast = ca.logic_and(apart, longest**2 * ca.sumsqr((self.k1 - k3) / floor) > FAST**2 * apart)
        uncut = accepted * ca.logic_not(self.finished) * (self.dt == self.wanted)
        count = Assign(
            (due, ca.fmax(due, now) + fast * longest * (1 / FREE_STEPS)),
            (k3, self.slope.rate),
            (apart, ca.if_else(uncut, ca.sumsqr(offset / floor), 0)),
            (self.pace, self.pace + (accepted * self.dt - self.pace) * (1 / 32)),
            where=short,
        )
        stiff = ca.logic_and(short, due - now > PATIENCE / FREE_STEPS * longest)
        return If(short, [count, Assign(*if_stiff, (due, 0), where=stiff)])

    def _exponential(self, first: SX, credit: SX, opening: SX, later: SX) -> Body:
        """A try of the rule for stiff lanes. A span's `first` has a step size of its own, for a new input
        stirs the fast modes. A lane that gets nowhere goes back to Kutta's rule, which alone gives up.
        """
        whole = ca.logic_and(first, self.finished)
        rule = Exponential(self.table, self.slope, self.y, self.k1, self.now, self.dt, whole, self.active)
        self.history += rule.history
        reviewed, *verdict = self._review(rule.review, rule.error, self.active)
        accepted, step, changes = self._judge(*verdict)
        step = ca.if_else(rule.excused, self.wanted, step)
        earned = ca.fmin(credit + ca.if_else(accepted, self.dt / self.pace, 0) - PRICE, CREDIT)
        controlled = Assign(
            *changes,
            (opening, ca.if_else(first, step, opening)),
            (later, ca.if_else(first, ca.fmax(later, step), step)),
            # Inflating the explicit pace sends a lane of many steps back now and then, to measure it anew.
            (self.pace, self.pace * ca.if_else(first, 1, 1.002)),
            (credit, ca.if_else(self.accuracy.hopeless(self.debt, step, self.now), 0, earned)),
            where=self.active,
        )
        noted = self.slope.scale.note(self.y, where=self.active)
        return [noted, *self._begin(ca.if_else(first, opening, later)), *rule.stages, reviewed, controlled]
