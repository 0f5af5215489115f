"""The right-hand side of an equation that may jump, made smooth within each step."""

from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import Accuracy, finite, largest
from followsuit.engine.integration.scale import Scale
from followsuit.engine.integration.surfaces import Surfaces, switched_part
from followsuit.engine.integration.survey import Survey
from followsuit.engine.integration.switches import Corner, Switch
from followsuit.engine.program import Assign, Body, If, LaneTable, Routine, Statement
from followsuit.engine.tape import stack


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
        table: LaneTable,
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
        self.steep = survey.steep
        self.switches = [switch for switch in survey.switches if not switch.is_base]
        self.located = [corner for corner in survey.corners if corner.located]
        self.loose = [corner for corner in survey.corners if not corner.located]
        self.parts: list[Switch | Corner] = [*self.switches, *self.located, *self.loose]
        self.levels = stack(*(part.argument for part in self.parts))
        """What is zero at each of the `parts`."""
        self.shapes, self.seen = table.field(len(self.features)), table.field(self.levels.numel())
        shapes = stack(*(feature.argument for feature in self.features))
        found = (self.result, self.values), (self.shapes, shapes), (self.seen, self.levels)
        self._switched, unswitched = switched_part(table, self.values, self._holds)
        plain = self.plain = Routine([Assign(*found, *unswitched)])
        self.first: list[Statement] = [plain]
        self.later: Body = [plain]
        self.nearby: Body = [plain]
        self.approach = SX(0)
        self.cornered = SX(0)
        """Whether sliding has begun or ended since `first`, which puts a corner in the slope."""
        self.chatter = table.field(len(self.loose))
        """For each loose corner, counts the recent steps in which its level wavered about zero."""
        self.history = [self.scale.floor, self.chatter, *([self.scale.short] if self.steep else [])]
        self._surfaces: Surfaces | None = None
        count = len(self.switches) + len(self.located)
        self.begun, self.gaps = table.field(count), table.field(count)
        """Of each switch and located corner at `first`: its level, and within what that counts as zero."""
        if count:
            self._locate(table, plain, step, active)

    def _locate(self, table: LaneTable, plain: Routine, step: SX, active: SX | int) -> None:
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
            speeds, begun = rates[moving], self.begun[moving]
            on = Surfaces(table, self._holds, self._switched, self.result, self.y, speeds, begun, step)
            self._surfaces, self.cornered = on, on.cornered
            self.first += [
                *on.begin(self.t, self.gaps[moving], self.scale, active),
                If(on.touched, [Assign((self.rates[moving], on.rates), where=on.touched)]),
            ]
            self.later = [
                If(on.touched, on.sides),
                plain,
                If(on.touched, [on.leave(self.instant), on.resolve]),
            ]
            self.nearby = [plain, If(on.touched, [on.resolve])]
            self.history += on.history
            for row, k in enumerate(moving):
                approach[k] = ca.if_else(on.touching[row], on.approach[row], approach[k])
        self.approach = largest(*approach, SX(0))
        if len(moving) < len(switches):  # Only a switch on time alone can be nearer than an instant.
            self.approach = ca.fmin(self.approach, 2 / self.instant)

    def jumped(self, levels: SX) -> SX:
        """Whether the last evaluation was across a jump from one that saw these `levels`."""
        jumps = [s.on_state for s in self.switches] + [c.jumps for c in (*self.located, *self.loose)]
        crossed = (ca.sign(levels[k]) != ca.sign(self.seen[k]) for k, jump in enumerate(jumps) if jump)
        return largest(*crossed, self._surfaces.flipped if self._surfaces else SX(0))

    def unsettled(self, *parts: SX) -> SX:
        """Whether these may jump within the step."""
        return self._surfaces.unsettled(*parts) if self._surfaces else SX(0)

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
