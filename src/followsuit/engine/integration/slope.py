"""The right-hand side of an equation that may jump, made smooth within each step."""

import casadi as ca
from casadi import SX

from followsuit.engine.integration.sliding import slide
from followsuit.engine.integration.switches import hold_switches
from followsuit.engine.program import Assign, Body, If, Routine, Table
from followsuit.engine.tape import stack


def largest(*parts: SX) -> SX:
    """The largest entry, or zero."""
    entries = stack(*parts)
    return ca.mmax(entries) if entries.numel() else SX(0)


class Slope:
    """Evaluates `values` at the fields (t, y) into `result`, whose first rows are dy/dt.

    `first` runs at the start of a step and picks each switch's side, which `later` holds. A step
    should be no longer than 1 / `approach`, so as to end on the next switch, and has gone too far if
    `overshoot` is not zero. Switches that are on their surface slide or leave it at every evaluation;
    what is left of the distance to the surface decays over `step`. Lanes that are not `active` keep their
    `history`. `nearby` evaluates once more, with every switch that does not slide on the side it last had.
    """

    def __init__(
        self,
        table: Table,
        t: SX,
        y: SX,
        values: SX,
        tolerance: SX,
        step: SX,
        others: SX | None = None,
        active: SX | int = 1,
    ) -> None:
        self.t, self.y, self.result = t, y, table.field(values.numel())
        self.rate = self.result[: y.numel(), 0]
        self.varies = bool(ca.depends_on(values, t))
        values, self.switches = hold_switches(values, t, y, stack() if others is None else others)
        plain = Routine([Assign((self.result, values))])
        self.first: Body = [plain]
        self.later: Body = [plain]
        self.nearby: Body = [plain]
        self.values, self.approach = values, SX(0)
        self.cornered = SX(0)
        """Whether sliding has begun or ended since `first`, which puts a corner in the slope."""
        self.history: list[SX] = []
        if not self.switches:
            return

        count = len(self.switches)
        self.held = table.adopt(stack(*(switch.held for switch in self.switches)))
        self.arguments = stack(*(switch.argument for switch in self.switches))
        self.begun, self.touching, self.rates = table.field(count), table.field(count), table.field(count)
        self.instant = 1e-3 * tolerance + 4e-15 * ca.fabs(t)
        """The time within which a switch counts as reached."""
        rates = ca.jtimes(self.arguments, stack(t, y), stack(SX(1), self.rate))
        choices = [
            Assign((s.held, s.decide(s.argument if s.on_state else s.argument + self.instant * rates[k])))
            for k, s in enumerate(self.switches)
        ]
        moving = [k for k, switch in enumerate(self.switches) if switch.on_state]
        sliding = table.field(count)
        gap = ca.fmax(self._gap(rates), tolerance * sliding)
        near = ca.logic_and(active, ca.fabs(self.arguments) <= gap)
        touching = [switch.on_state and near[k] for k, switch in enumerate(self.switches)]
        noted = Assign((self.begun, self.arguments), (self.rates, rates), (self.touching, touching))
        self.first = [*choices, plain, noted]
        if moving:
            self.slid = table.field(count)
            self.cornered = ca.norm_1(sliding - self.slid) > 0
            leave, *rest = self._resolve(table, values, rates, moving, sliding, step)
            resolve = Routine(rest)
            resolved = If(ca.sum1(self.touching), [leave, resolve])
            self.nearby = [plain, If(ca.sum1(self.touching), [resolve])]
            # On a surface, the side that the state is really on comes first: the other may be undefined.
            sides = [
                Assign((self.held[k], self.switches[k].decide(self.arguments[k])), where=self.touching[k])
                for k in moving
            ]
            self.later = [If(ca.sum1(self.touching), sides), plain, resolved]
            unsettled = Assign((sliding, ca.if_else(active, 0, sliding)), (self.slid, 0))
            self.first = [*self.first, unsettled, resolved, Assign((self.slid, sliding))]
        approach = stack(*(s.approach(self.begun[k], self.rates[k]) for k, s in enumerate(self.switches)))
        self.approach = largest(ca.if_else(self.touching, 0, approach), SX(0))

    def _gap(self, rates: SX) -> SX:
        return self.instant * ca.fmax(ca.fabs(rates), 1e-2)

    def _resolve(self, table: Table, values: SX, rates: SX, moving: list[int], sliding: SX, step: SX) -> Body:
        count, size = len(moving), values.numel()
        held, arguments, touching = self.held[moving], self.arguments[moving], self.touching[moving]
        halves = []
        for k in range(count):
            sides = [ca.substitute(values, held[k], SX(side)) for side in (1, -1)]
            half = (sides[0] - sides[1]) / 2
            halves.append(ca.if_else(ca.fabs(half) < ca.inf, half, 0))
        effects, gains = table.field(size * count), table.field(count * count)
        F, B = ca.reshape(effects, count, size).T, ca.reshape(gains, count, count).T
        value, attracts, drift, status = (table.field(count) for _ in range(4))
        leaving = stack(
            *(self.switches[k].decide(self.arguments[k] + self.instant * rates[k]) for k in moving)
        )
        where = ca.sum1(touching) > 0
        self.history += [sliding, status]
        return [
            Assign((value, ca.if_else(touching, leaving, held))),
            Assign((effects, ca.horzcat(*halves))),
            Assign(
                (gains, ca.jacobian(arguments, self.y) @ F[: self.y.numel(), :]),
                (drift, rates[moving] + ca.if_else(self.slid, self.begun, self.arguments)[moving] / step),
            ),
            Assign((attracts, ca.logic_and(touching, ca.diag(B) < 0))),
            *slide(table, value, held, attracts, drift, B, status),
            Assign(
                (self.result, self.result + F @ (value - held)),
                (self.rates[moving], rates[moving] + B @ (value - held)),
                (sliding[moving], ca.logic_and(attracts, ca.logic_not(status))),
                where=where,
            ),
        ]

    def pattern(self) -> ca.DM:
        """Not zero where the rate may depend on y, directly or by sliding."""

        def links(rows: SX, columns: SX) -> ca.DM:
            return ca.DM(ca.jacobian_sparsity(rows, columns), 1)

        rate = self.values[: self.y.numel(), 0]
        direct = links(rate, self.y)
        if moving := [switch for switch in self.switches if switch.on_state]:
            pushed = ca.sum2(links(rate, stack(*(switch.held for switch in moving))))
            seen = ca.sum1(links(stack(*(switch.argument for switch in moving)), self.y))
            return direct + pushed @ (seen + seen @ direct)
        return direct

    def overshoot(self) -> SX:
        """With (t, y) at a step's end: the share of the step that lies past a switch."""
        shares = []
        for k, switch in enumerate(self.switches):
            before, after = ca.fmax(switch.margin(self.begun[k]), 0), switch.margin(switch.argument)
            passed = ca.logic_and(after < -self._gap(self.rates[k]), ca.logic_not(self.touching[k]))
            shares.append(ca.if_else(passed, after / (after - before), 0))
        return largest(*shares)
