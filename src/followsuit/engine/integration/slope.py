"""The right-hand side of an equation that may jump, made smooth within each step."""

from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import Accuracy, finite, largest
from followsuit.engine.integration.scale import Scale
from followsuit.engine.integration.sliding import REGULARISATION, slide
from followsuit.engine.integration.survey import Survey
from followsuit.engine.integration.switches import Corner, Switch
from followsuit.engine.program import Assign, Body, If, Routine, Table
from followsuit.engine.tape import keys, stack

CROWD = 200
"""Once this many switchings have come too quickly to follow, as in a twisting controller, the surfaces
are widened to the tolerance for a while. Error control alone then deals with them."""


class Slope:
    """Evaluates `values` at the fields (t, y) into `result`, whose first rows are dy/dt.

    `first` runs at the start of a step and picks each switch's side, which `later` holds. A step should
    be no longer than 1 / `approach`, so as to end on the next switch or located corner. A switch that is
    `touching` its surface slides or leaves it at every evaluation; what is left of the distance to the
    surface decays over `step`. Lanes that are not `active` keep their `history`. `nearby` evaluates once
    more, with every switch that does not slide on the side it last had, and `plain` with no sliding.

    Every evaluation also leaves the features' arguments in `shapes`, and the `levels` in `seen`.
    """

    def __init__(
        self,
        table: Table,
        t: SX,
        y: SX,
        values: SX,
        accuracy: Accuracy,
        step: SX,
        others: SX | None = None,
        active: SX | int = 1,
        least: Sequence[float] = (),
    ) -> None:
        self.t, self.y, self.result, self.accuracy = t, y, table.field(values.numel()), accuracy
        self.rate, self.scale = self.result[: y.numel(), 0], Scale(table, y.numel(), accuracy, least)
        self.varies, self.instant = bool(ca.depends_on(values, t)), accuracy.instant(t)
        survey = Survey(values, t, y, others, self.scale.of(y), accuracy.tolerance)
        self.values, self.features, self._holds = survey.values, survey.features, survey.switches
        self.switches = [switch for switch in survey.switches if not switch.is_base]
        self.located = [corner for corner in survey.corners if corner.located]
        self.loose = [corner for corner in survey.corners if not corner.located]
        self.parts: list[Switch | Corner] = [*self.switches, *self.located, *self.loose]
        self.levels = stack(*(part.argument for part in self.parts))
        """What is zero at each of the `parts`."""
        self.shapes, self.seen = table.field(len(self.features)), table.field(self.levels.numel())
        shapes = stack(*(feature.argument for feature in self.features))
        plain = self.plain = Routine(
            [Assign((self.result, self.values), (self.shapes, shapes), (self.seen, self.levels))]
        )
        self.first: Body = [plain]
        self.later: Body = [plain]
        self.nearby: Body = [plain]
        self.approach = SX(0)
        self.cornered = SX(0)
        """Whether sliding has begun or ended since `first`, which puts a corner in the slope."""
        self.chatter = table.field(1 if self.loose else 0)
        """Counts the recent steps in which a loose corner's level wavered about zero."""
        self.history = [self.scale.floor, self.chatter]
        self._touching: dict[int, SX] = {}
        count = len(self.switches) + len(self.located)
        self.begun, self.gaps = table.field(count), table.field(count)
        """Of each switch and located corner at `first`: its level, and within what that counts as zero."""
        if count:
            self._locate(table, plain, step, active)

    def _locate(self, table: Table, plain: Routine, step: SX, active: SX | int) -> None:
        switches, tolerance, count = self.switches, self.accuracy.tolerance, self.begun.numel()
        table.adopt(stack(*(switch.held for switch in self._holds)))
        levels, self.rates = self.levels[:count, 0], table.field(count)
        rates = ca.jtimes(levels, stack(self.t, self.y), stack(SX(1), self.rate))
        rates = stack(*(rate if rate.is_leaf() else finite(rate) for rate in ca.densify(rates).nonzeros()))
        ahead = {id(s): self.instant * rates[k] for k, s in enumerate(switches) if not s.on_state}
        choices = [Assign((s.held, s.decide(s.argument + ahead.get(id(s), 0)))) for s in self._holds]
        slacks = [(1e-6 * tolerance + 1e-14) * s.size for s in switches] + [c.slack for c in self.located]
        gaps = self.instant * ca.fabs(rates) + stack(*slacks)
        self.first = [*choices, plain, Assign((self.begun, levels), (self.rates, rates), (self.gaps, gaps))]

        approach = [s.approach(self.begun[k], self.rates[k]) for k, s in enumerate(switches)]
        for k, switch in enumerate(switches):
            if self.located and not switch.on_state:  # A corner may stop the argument on the surface.
                early = switch.held != switch.decide(self.begun[k])
                approach[k] = ca.if_else(early, 0.5 / self.instant, approach[k])
        for k, corner in enumerate(self.located, len(switches)):
            approach.append(corner.approach(self.begun[k], self.rates[k], self.gaps[k]))
        if moving := [k for k, switch in enumerate(switches) if switch.on_state]:
            leaving = self._touch(table, plain, rates[moving], moving, step, active)
            for k, own in zip(moving, leaving.nonzeros(), strict=True):
                approach[k] = ca.if_else(self._touching[keys(switches[k].held)[0]], own, approach[k])
        self.approach = largest(*approach, SX(0))
        if len(moving) < len(switches):  # Only a switch on time alone can be nearer than an instant.
            self.approach = ca.fmin(self.approach, 2 / self.instant)

    def jumped(self, levels: SX) -> SX:
        """Whether the last evaluation was across a jump from one that saw these `levels`."""
        jumps = [s.on_state for s in self.switches] + [c.jumps for c in (*self.located, *self.loose)]
        return largest(*(ca.sign(levels[k]) != ca.sign(self.seen[k]) for k, jump in enumerate(jumps) if jump))

    def unsettled(self, *parts: SX) -> SX:
        """Whether these depend on a switch that touches its surface, and so may jump within the step."""
        found = [
            self._touching[key] for key in keys(stack(*ca.symvar(stack(*parts)))) if key in self._touching
        ]
        return largest(*found)

    def _touch(
        self, table: Table, plain: Routine, rates: SX, moving: list[int], step: SX, active: SX | int
    ) -> SX:
        """Adds what switches on the state do at their surfaces. Gives the `approach` of each while there."""
        switches, count = [self.switches[k] for k in moving], len(moving)
        touching, sliding, slid, width, leaving = (table.field(count) for _ in range(5))
        held, arguments = stack(*(s.held for s in switches)), stack(*(s.argument for s in switches))
        self._touching = dict(zip(keys(held), touching.nonzeros(), strict=True))
        # On a surface, the side that the state is really on comes first: the other may be undefined.
        sides = []
        for switch in self._holds:
            if not (live := self.unsettled(switch.held, switch.argument)).is_zero():
                self._touching[keys(switch.held)[0]] = live
                sides.append(Assign((switch.held, switch.decide(switch.argument)), where=live))

        size, n = self.values.numel(), self.y.numel()
        effects, gains = table.field(size * count), table.field(count * count)
        F, B = ca.reshape(effects, count, size).T, ca.reshape(gains, count, count).T
        value, attracts, drift, status = (table.field(count) for _ in range(4))
        ahead = stack(*(s.decide(s.argument + self.instant * rates[k]) for k, s in enumerate(switches)))
        touched, begun, gaps = ca.sum1(touching) > 0, self.begun[moving], self.gaps[moving]
        # What sliding leaves of a rate is not exact. Dropping it lets a state that sticks keep quite still.
        pushed = 10 * REGULARISATION * ca.fabs(F[:n, :]) @ sliding
        resolve = Routine(
            [
                Assign((effects, ca.horzcat(*(self._effect(switch.held) for switch in switches)))),
                Assign(
                    (gains, finite(ca.densify(ca.jacobian(arguments, self.y) @ F[:n, :]))),
                    (drift, rates + ca.if_else(slid, begun, arguments) / step),
                ),
                Assign((attracts, ca.logic_and(touching, ca.diag(B) < 0))),
                *slide(table, value, held, attracts, drift, B, status),
                Assign(
                    (self.result, self.result + F @ (value - held)),
                    (leaving, rates + B @ (value - held)),
                    (sliding, ca.logic_and(attracts, ca.logic_not(status))),
                    where=touched,
                ),
                Assign((self.rate, ca.if_else(ca.fabs(self.rate) < pushed, 0, self.rate)), where=touched),
            ]
        )
        resolved: Body = [Assign((value, ca.if_else(touching, ahead, held))), resolve]
        self.later = [If(touched, sides), plain, If(touched, resolved)]
        self.nearby = [plain, If(touched, [resolve])]
        self.cornered = ca.norm_1(sliding - slid) > 0
        self.history += [status, width]

        tolerance, floor, sizes = (
            self.accuracy.tolerance,
            self.scale.floor,
            stack(*(s.size for s in switches)),
        )
        blur = self.scale.blur = table.field(n)
        gripped = ca.fabs(B) @ sliding
        # One that passes through takes a very short step, so that the next holds it and all that it decides.
        speed = ca.fabs(leaving)
        passes = ca.logic_and(ca.logic_not(sliding), speed > 1e-6 * gripped + 2 * ca.fabs(begun) / step)
        # One that stays may drift by its error, and by a little of what sliding does to it in a step.
        stays = ca.logic_and(ca.logic_and(touching, gripped), ca.logic_not(passes))
        drifted = tolerance * sizes + ca.fmax(tolerance, 1e-8) * step * gripped
        crowd, last = table.field(), table.field()
        self.history += [crowd, last]
        count = ca.fmax(crowd + 1 - (self.t - last) / (10 * self.accuracy.usual), 0)
        settled = Assign(
            (slid, sliding),
            (self.rates[moving], leaving),
            (width, ca.if_else(ca.logic_or(stays, crowd > CROWD), drifted, 0)),
            (blur, pushed),
            (floor, ca.fmax(floor, step * pushed)),
            (
                leaving,
                ca.if_else(passes * (crowd <= CROWD), speed / (3 * ca.fmax(gaps, self.instant * speed)), 0),
            ),
            (crowd, ca.if_else(ca.logic_and(count > CROWD, crowd <= CROWD), 1e4 * CROWD, count)),
            (last, self.t),
            where=touched,
        )
        self.first = [
            *self.first,
            Assign(
                (touching, ca.logic_and(active, ca.fabs(begun) <= ca.fmax(gaps, width))),
                (stack(sliding, slid, leaving, blur), 0),
            ),
            If(touched, [*resolved, settled]),
        ]
        return leaving

    def _effect(self, held: SX) -> SX:
        """Half of what `values` gain across a switch, with the outer switches that it decides."""
        sides = []
        for side in (1, -1):
            old, new = [held], [SX(side)]
            for switch in self._holds:
                if ca.depends_on(switch.argument, stack(*old)):
                    new.append(switch.decide(ca.substitute(switch.argument, stack(*old), stack(*new))))
                    old.append(switch.held)
            sides.append(ca.substitute(self.values, stack(*old), stack(*new)))
        return finite((sides[0] - sides[1]) / 2)

    def pattern(self) -> ca.DM:
        """Not zero where the rate may depend on y, directly or by sliding."""

        def links(rows: SX, columns: SX) -> ca.DM:
            return ca.DM(ca.jacobian_sparsity(rows, columns), 1)

        rate = self.values[: self.y.numel(), 0]
        direct = links(rate, self.y)
        if moving := [switch for switch in self.switches if switch.on_state]:
            pushed = ca.sum2(links(rate, stack(*(switch.held for switch in self._holds))))
            seen = ca.sum1(links(stack(*(switch.argument for switch in moving)), self.y))
            return direct + pushed @ (seen + seen @ direct)
        return direct
