"""The operations that LLVM and C are given: CasADi's, with multiply-adds and selections made explicit."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import casadi as ca

from followsuit.engine.tape import Operation, Tape


class Op(IntEnum):
    """Codes beyond CasADi's. The last five treat a double's bits as an unsigned integer."""

    UNUSED = 1000
    SELECT = 1001
    """b if a is not zero, or else c."""
    FMA = 1002
    """a b + c, rounded once. A processor that cannot do so calls the C library."""
    MUL_ADD = 1003
    """a b + c, rounded once if the processor can, as in the next two."""
    MUL_SUB = 1004
    """a b - c"""
    SUB_MUL = 1005
    """c - a b"""
    BIT_AND = 1006
    BIT_XOR = 1007
    BIT_SUB = 1008
    SHIFT_LEFT = 1009
    """By the operation's `value`, as in the next."""
    SHIFT_RIGHT = 1010


_UNUSED = Operation(Op.UNUSED, ())


def instructions(tape: Tape) -> list[Operation]:
    """The tape's operations, each in its place. A product that only feeds a sum is fused with it.

    That is decided here and not by a compiler, so that every width and the exported C round alike.
    """
    operations = list(tape.operations)
    uses = Counter(k for operation in operations for k in operation.arguments)
    lone = {k for k, o in enumerate(operations) if o.code in (ca.OP_MUL, ca.OP_SQ) and uses[k] == 1}

    def release(place: int) -> None:
        uses[place] -= 1
        if not uses[place] and operations[place].code in (ca.OP_IF_ELSE_ZERO, ca.OP_NOT):
            (code, arguments, _), operations[place] = operations[place], _UNUSED
            if code == ca.OP_IF_ELSE_ZERO and operations[arguments[0]].code == ca.OP_NOT:
                release(arguments[0])

    for place, (code, arguments, _) in enumerate(tape.operations):
        if code not in (ca.OP_ADD, ca.OP_SUB):
            continue
        a, b = arguments
        if a in lone or b in lone:
            product, other, minus = (b, a, Op.SUB_MUL) if b in lone else (a, b, Op.MUL_SUB)
            factors, operations[product] = operations[product].arguments, _UNUSED
            fused = Op.MUL_ADD if code == ca.OP_ADD else minus
            operations[place] = Operation(fused, (factors[0], factors[-1], other))
        elif code == ca.OP_ADD and (choice := _choice(tape.operations, a, b)):
            operations[place] = Operation(Op.SELECT, choice)
            uses.update(choice)
            release(a)
            release(b)
    return operations


def _choice(operations: Sequence[Operation], a: int, b: int) -> tuple[int, int, int] | None:
    """The condition and both values, if these are the terms of the sum that CasADi writes for `if_else`."""
    parts = operations[a], operations[b]
    if parts[0].code == parts[1].code == ca.OP_IF_ELSE_ZERO:
        for yes, no in (parts, parts[::-1]):
            if operations[no.arguments[0]][:2] == (ca.OP_NOT, yes.arguments[:1]):
                return yes.arguments[0], yes.arguments[1], no.arguments[1]
    return None
