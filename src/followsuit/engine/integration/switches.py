"""Finds the jumps in an expression, so that an integrator can hold them still through a step."""

from dataclasses import dataclass

import casadi as ca
from casadi import SX

from followsuit.engine.tape import Tape

JUMPS = {ca.OP_SIGN, ca.OP_LT, ca.OP_LE}
TIME_JUMPS = {ca.OP_FLOOR, ca.OP_CEIL, ca.OP_FABS, ca.OP_FMIN, ca.OP_FMAX}
"""Held only where they follow time alone. A corner counts, because it can hide a whole pulse."""
MOST_SLIDING = 16
"""Further switches on the state are left to error control: sliding costs the cube of their number."""


@dataclass(frozen=True, eq=False)
class Switch:
    """The symbol `held` stands for `decide(argument)`: a side (-1, 0 or 1), or the integer of a floor."""

    code: int
    argument: SX
    held: SX
    on_state: bool

    def decide(self, argument: SX) -> SX:
        if self.code in (ca.OP_LT, ca.OP_LE):
            return 2 * SX.binary(self.code, SX(0), argument) - 1
        return ca.floor(argument) if self.code == ca.OP_FLOOR else ca.sign(argument)

    def margin(self, argument: SX) -> SX:
        """How far the argument is from making `held` wrong. It is negative past that."""
        if self.code == ca.OP_FLOOR:
            return ca.fmin(argument - self.held, self.held + 1 - argument)
        return ca.if_else(self.held, self.held * argument, -ca.fabs(argument))

    def approach(self, argument: SX, rate: SX) -> SX:
        """One over the time until the margin is used up, if the argument keeps its rate."""
        if self.code == ca.OP_FLOOR:
            return ca.fabs(rate) / ca.if_else(rate > 0, self.held + 1 - argument, argument - self.held)
        return ca.if_else(self.held * argument > 0, -rate / argument, 0)


def hold_switches(values: SX, t: SX, y: SX, others: SX) -> tuple[SX, list[Switch]]:
    """`values` with a symbol for each switch, and the switches, inner ones first.

    Switches that depend on `others`, whose rates are not known, stay as they are.
    """
    tape = Tape.of(values)
    on_time, on_state, on_others = (tape.depends(symbols) for symbols in (t, y, others))
    switches: list[Switch] = []

    def wanted(place: int) -> bool:
        code = tape.operations[place].code
        if on_others[place]:
            return False
        return code in JUMPS if on_state[place] else on_time[place] and code in JUMPS | TIME_JUMPS

    def change(place: int, arguments: list[SX]) -> SX | None:
        if not wanted(place) or (on_state[place] and sum(s.on_state for s in switches) == MOST_SLIDING):
            return None
        code, a, b = tape.operations[place].code, arguments[0], arguments[-1]

        def hold(kind: int, argument: SX) -> SX:
            switches.append(Switch(kind, argument, SX.sym("held"), on_state[place]))
            return switches[-1].held

        match code:
            case ca.OP_LT | ca.OP_LE:
                return (1 + hold(code, b - a)) / 2
            case ca.OP_FABS:
                return hold(ca.OP_LE, a) * a
            case ca.OP_FMIN | ca.OP_FMAX:
                first = hold(ca.OP_LE, b - a if code == ca.OP_FMIN else a - b)
                return ca.if_else(first > 0, a, b)
            case ca.OP_CEIL:
                return -hold(ca.OP_FLOOR, -a)
        return hold(code, a)

    if not any(map(wanted, range(len(tape.operations)))):
        return values, switches
    return tape.rebuild(change), switches
