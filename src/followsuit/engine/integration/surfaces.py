"""What switches on the state do while they touch their surfaces: they slide, or pass through."""

from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.affine import affine_rows
from followsuit.engine.integration.control import finite, largest
from followsuit.engine.integration.scale import Scale
from followsuit.engine.integration.switches import Switch
from followsuit.engine.program import Assign, Body, If, LaneTable, Routine, While
from followsuit.engine.tape import Tape, keys, stack

REGULARISATION = 1e-10
"""Lets two switches share one surface."""
CROWD = 20
"""Once the surfaces have been crossed this often within the states' errors, as a twisting controller ends
up doing, they are widened to the tolerance. Error control alone then deals with them."""


def eliminate(A: SX, b: SX) -> SX:
    """Solves A x = b without pivoting."""
    rows = ca.horzcat(A, b)
    for k in range(A.size1()):
        pivot = rows[k, :] / rows[k, k]
        rows -= rows[:, k] @ pivot
        rows[k, :] = pivot
    return rows[:, -1]


def slide(table: LaneTable, value: SX, start: SX, open_: SX, drift: SX, B: SX, status: SX) -> Body:
    """Sets each `open_` entry of `value` in [-1, 1] so that w = drift + B (value - start) is zero there,
    or else to the sign of w: Filippov's solution. The other entries stay.

    `status` is that sign, or 0 where the entry slides. It is kept as the next guess, and one wrong entry
    is mended at a time, the first (Murty's rule).
    """
    count, again, tries = value.numel(), table.field(), table.field()
    free = ca.logic_and(open_, ca.logic_not(status))
    fixed = ca.if_else(open_, ca.if_else(free, start, status), value) - start
    A = SX(count, count)
    for i in range(count):
        for j in range(count):
            A[i, j] = ca.if_else(free[i] * free[j], -B[i, j] * (1 + REGULARISATION * (i == j)), i == j)
    change = fixed + eliminate(A, ca.if_else(free, drift + B @ fixed, 0))
    found, w = start + change, drift + B @ change
    wrong = ca.logic_and(open_, ca.if_else(free, ca.fabs(found) > 1, status * w < 0))
    mended, seen = SX(status), SX(0)
    for k in range(count):
        first = ca.logic_and(wrong[k], ca.logic_not(seen))
        mended[k] = ca.if_else(first, free[k] * ca.sign(found[k]), status[k])
        seen = ca.logic_or(seen, wrong[k])
    step = Assign(
        (value, ca.if_else(open_, ca.fmin(ca.fmax(found, -1), 1), value)),
        (status, mended),
        (again, ca.logic_and(seen, tries < 8 * count)),
        (tries, tries + 1),
    )
    return [Assign((again, 1), (tries, 0)), While(again, [step])]


def switched_part(table: LaneTable, values: SX, holds: Sequence[Switch]) -> tuple[SX, list[tuple[SX, SX]]]:
    """`values`, with new fields for the results that no switch affects, and what to assign to those.

    If every evaluation fills them, trying a switch's other side repeats little of its work.
    """
    if not any(switch.on_state and not switch.is_base for switch in holds):
        return values, []
    tape, fields = Tape.of(values), dict[int, tuple[SX, SX]]()
    affected = tape.depends(stack(*(switch.held for switch in holds)))

    def read(source: int, value: SX) -> SX:
        if affected[source] or value.is_leaf():
            return value
        if source not in fields:
            fields[source] = table.field(), value
        return fields[source][0]

    def change(place: int, arguments: list[SX]) -> SX | None:
        code, sources, _ = tape.operations[place]
        build = SX.unary if len(sources) == 1 else SX.binary
        return build(code, *map(read, sources, arguments)) if affected[place] else None

    return tape.rebuild(change), list(fields.values())


class Surfaces:
    """Corrects `result`, which is `values` at the fields t and y, for the switches that are `touching`.

    `switches` are those of `holds` that are on the state. Their arguments have the expressions `rates`, and
    were `begun` at the step's start. What is left of the distance to a surface decays over `step`.
    """

    def __init__(
        self,
        table: LaneTable,
        holds: Sequence[Switch],
        values: SX,
        result: SX,
        y: SX,
        rates: SX,
        begun: SX,
        step: SX,
    ) -> None:
        self.table, self._holds, self._values, self._begun, self._step = table, holds, values, begun, step
        self.switches = [switch for switch in holds if switch.on_state and not switch.is_base]
        count, size, n = len(self.switches), values.numel(), y.numel()
        self.touching, self._sliding, self._slid, self.rates, self.approach = (
            table.field(count) for _ in range(5)
        )
        """While `touched`: the arguments' rates with sliding, and the approach of each that is touching."""
        self._held, self._unslid = stack(*(switch.held for switch in self.switches)), rates
        self.touched = ca.sum1(self.touching) > 0
        self.cornered = ca.norm_1(self._sliding - self._slid) > 0
        """Whether sliding has begun or ended since the step's start, which puts a corner in the slope."""

        self._unsettled = dict(zip(keys(self._held), self.touching.nonzeros(), strict=True))
        self.sides: list[Assign] = []
        """Gives an evaluation the side that the state is on, for the other may be undefined."""
        for switch in holds:
            if not (live := self.unsettled(switch.held, switch.argument)).is_zero():
                self._unsettled[keys(switch.held)[0]] = live
                self.sides.append(Assign((switch.held, switch.decide(switch.argument)), where=live))

        effects, gains = table.field(size * count), table.field(count * count)
        F, B = ca.reshape(effects, count, size).T, ca.reshape(gains, count, count).T
        self._value, self._began, attracts, drift, status = (table.field(count) for _ in range(5))
        moved = self.touching * ca.logic_not(self._sliding) * (self._value != self._began)
        self.flipped = ca.logic_or(self.cornered, largest(moved))
        """Whether one has changed its side, or begun or ended sliding, since the step's start."""
        arguments, change = stack(*(switch.argument for switch in self.switches)), self._value - self._held
        self._grip, self._blur = (
            ca.fabs(B) @ self._sliding,
            10 * REGULARISATION * ca.fabs(F[:n, :]) @ self._sliding,
        )
        self._normals, self.history = ca.jacobian(arguments, y), [status]
        self.resolve = Routine(
            [
                Assign((effects, ca.horzcat(*(self._effect(switch.held) for switch in self.switches)))),
                Assign(
                    (gains, finite(ca.densify(self._normals @ F[:n, :]))),
                    (drift, rates + ca.if_else(self._slid, begun, arguments) / step),
                ),
                Assign((attracts, ca.logic_and(self.touching, ca.diag(B) < 0))),
                *slide(table, self._value, self._held, attracts, drift, B, status),
                Assign(
                    (result, result + F @ change),
                    (self.rates, rates + B @ change),
                    (self._sliding, ca.logic_and(attracts, ca.logic_not(status))),
                    where=self.touched,
                ),
                # What sliding leaves of a rate is not exact. Dropping it keeps a stuck state quite still.
                Assign((result[:n, 0], ca.if_else(ca.fabs(result[:n, 0]) < self._blur, 0, result[:n, 0]))),
            ]
        )

    def unsettled(self, *parts: SX) -> SX:
        """Whether these depend on a switch that touches its surface, and so may jump within the step."""
        symbols = keys(stack(*ca.symvar(stack(*parts))))
        return largest(*(self._unsettled[key] for key in symbols if key in self._unsettled))

    def _effect(self, held: SX) -> SX:
        """Half of what the values gain across a switch, with the outer switches that it decides."""
        decides = any(ca.depends_on(switch.argument, held) for switch in self._holds)
        if not decides and all(affine_rows(self._values, held)):
            return finite(ca.densify(ca.jacobian(self._values, held)))
        sides = []
        for side in (1, -1):
            old, new = [held], [SX(side)]
            for switch in self._holds:
                if ca.depends_on(switch.argument, stack(*old)):
                    new.append(switch.decide(ca.substitute(switch.argument, stack(*old), stack(*new))))
                    old.append(switch.held)
            sides.append(ca.substitute(self._values, stack(*old), stack(*new)))
        return finite((sides[0] - sides[1]) / 2)

    def leave(self, instant: SX) -> Assign:
        """Comes before `resolve`: those that do not slide take the side that they are heading for."""
        ahead = (s.decide(s.argument + instant * self._unslid[k]) for k, s in enumerate(self.switches))
        return Assign((self._value, ca.if_else(self.touching, stack(*ahead), self._held)))

    def begin(self, t: SX, gaps: SX, scale: Scale, active: SX | int) -> Body:
        """Follows the first evaluation of a step. An argument within its gap of zero is touching."""
        table, sliding, grip, step, begun = self.table, self._sliding, self._grip, self._step, self._begun
        width, crowd, last = table.field(gaps.numel()), table.field(), table.field()
        self.history += [width, crowd, last]
        scale.blur = table.field(scale.floor.numel())
        tolerance, instant, speed = scale.accuracy.tolerance, scale.accuracy.instant(t), ca.fabs(self.rates)
        error = tolerance * stack(*(switch.size for switch in self.switches))
        fine = tolerance * ca.fabs(self._normals) @ scale.floor

        # One that passes through takes a very short step, so that the next holds it and all that it decides.
        moves = speed > 1e-6 * grip + 2 * ca.fabs(begun) / step
        passes, crowded = self.touching * ca.logic_not(sliding) * moves, crowd > CROWD
        approach = ca.if_else(passes * ca.logic_not(crowded), speed / (3 * ca.fmax(gaps, instant * speed)), 0)
        # One that stays may drift by its error, and by a little of what sliding does to it in a step.
        stays = self.touching * grip * ca.logic_not(passes)
        far = largest(passes * (speed * (t - last) > 30 * fine))
        settled = Assign(
            (self._slid, sliding),
            (self._began, self._value),
            (self.approach, approach),
            (width, ca.if_else(stays, error + ca.fmax(tolerance, 1e-8) * step * grip, crowded * fine)),
            (scale.blur, self._blur),
            (scale.floor, ca.fmax(scale.floor, step * self._blur)),
            (crowd, ca.if_else(far, 0, crowd + largest(passes) * (t > last))),
            (last, t),
            where=self.touched,
        )
        touching = ca.logic_and(active, ca.fabs(begun) <= ca.fmax(gaps, width))
        return [
            Assign((self.touching, touching), (stack(sliding, self._slid, self.approach, scale.blur), 0)),
            If(self.touched, [self.leave(instant), self.resolve, settled]),
        ]
