"""What each operation of an expression varies with, and what its result is used for."""

import casadi as ca
from casadi import SX

from followsuit.engine.tape import Tape, keys

JUMPS = {ca.OP_SIGN, ca.OP_LT, ca.OP_LE, ca.OP_FLOOR, ca.OP_CEIL}
BRANCHES = {ca.OP_ATAN2, ca.OP_COPYSIGN}
"""They jump too, and vary between their jumps."""
CORNERS = {ca.OP_FABS, ca.OP_FMIN, ca.OP_FMAX}
WAVES = {ca.OP_SIN, ca.OP_COS, ca.OP_TAN}
BENDS = {ca.OP_EXP, ca.OP_EXPM1, ca.OP_SINH, ca.OP_COSH, ca.OP_TANH, ca.OP_ERF, ca.OP_ATAN, ca.OP_ASINH}
POWERS = {ca.OP_POW, ca.OP_CONSTPOW}
QUOTIENTS = {ca.OP_DIV, ca.OP_INV}
WATCHED = JUMPS | BRANCHES | CORNERS | WAVES | BENDS | POWERS | QUOTIENTS

TIME, STATE, OTHER = 1, 2, 4
MOST_SLIDING = 16
"""Further jumps on the state are not held: sliding costs the cube of their number."""
LONG = 300
"""The size of an expression with this many operations is not worth the time to compile it."""


class Dependence:
    """Facts by each operation's place on the tape.

    inputs, varies   the sum of TIME, STATE and OTHER that its arguments, and its result, vary with in a step
    held             the jumps that are held still, whose results therefore do not vary
    length           roughly how many varying operations it is made of, up to LONG
    direct           whether it varies other than through an exponential
    positive         whether it cannot be negative
    power            the base and the exponent, if it is a product of one value with itself
    nested           those within the argument of a WATCHED operation
    in_level         those within the argument of a jump or a corner
    in_held          those within the argument of a held jump
    """

    def __init__(self, tape: Tape, t: SX, y: SX, others: SX) -> None:
        self.inputs, self.varies, self.length = list[int](), list[int](), list[int]()
        self.direct, self.positive, self.held = list[bool](), list[bool](), set[int]()
        self.power: dict[int, tuple[int, int]] = {}
        kinds = (TIME, t), (STATE, y), (OTHER, others)
        sources, sliding = {key: kind for kind, symbols in kinds for key in keys(symbols)}, 0
        for place, (code, arguments, value) in enumerate(tape.operations):
            inputs = sources.get(int(value), 0) if code == ca.OP_INPUT else 0
            for k in arguments:
                inputs |= self.varies[k]
            if code in JUMPS | BRANCHES and inputs and not inputs & OTHER:
                sliding += bool(inputs & STATE)
                if not inputs & STATE or sliding <= MOST_SLIDING:
                    self.held.add(place)
            self.inputs.append(inputs)
            self.varies.append(0 if place in self.held and code in JUMPS else inputs)
            self._describe(place, code, arguments, value)
        self._find_uses(tape)

    def _describe(self, place: int, code: int, arguments: tuple[int, ...], value: float) -> None:
        varies, signs = self.varies[place], [self.positive[k] for k in arguments]
        self.length.append(varies and min(1 + sum(self.length[k] for k in set(arguments)), LONG))
        direct = not arguments or any(self.direct[k] for k in arguments)
        self.direct.append(bool(varies) and direct and code not in (ca.OP_EXP, ca.OP_COSH))
        self.positive.append(
            code in (ca.OP_SQ, ca.OP_FABS, ca.OP_EXP, ca.OP_SQRT)
            or (code == ca.OP_CONST and value >= 0)
            or (code in (ca.OP_ADD, ca.OP_MUL, ca.OP_DIV) and all(signs))
            or (code == ca.OP_FMAX and any(signs))
        )
        if varies and code in (ca.OP_SQ, ca.OP_MUL):
            (a, m), (b, n) = (self.power.get(k, (k, 1)) for k in (arguments[0], arguments[-1]))
            if a == b:
                self.power[place] = a, m + n

    def _find_uses(self, tape: Tape) -> None:
        self.nested, self.in_level, self.in_held = set[int](), set[int](), set[int]()
        for place, (code, arguments, _) in reversed(list(enumerate(tape.operations))):
            if place in self.nested:
                self.nested.update(arguments)
            elif code in WATCHED:
                self.nested.update(arguments[1:] if code == ca.OP_DIV else arguments)
            if place in self.in_level or (code in JUMPS | CORNERS and self.inputs[place]):
                self.in_level.update(arguments)
            if place in self.in_held or place in self.held:
                self.in_held.update(arguments)
