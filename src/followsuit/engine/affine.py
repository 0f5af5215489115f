"""Tells from its operations whether an expression is affine.

Neither slopes nor samples can tell: a step has no slope, and may lie beyond every sample.
"""

import casadi as ca
from casadi import SX

from followsuit.engine.tape import Tape, keys

CONSTANT, AFFINE, OTHER = range(3)
_SUMS = (ca.OP_ADD, ca.OP_SUB, ca.OP_NEG, ca.OP_TWICE, ca.OP_ASSIGN, ca.OP_OUTPUT)


def affine_rows(expression: SX, symbols: SX, free_of: SX | None = None) -> list[bool]:
    """Whether each row is a + b·`symbols`, where a and b depend on neither those nor `free_of`.

    Put in the parameters' values first, so that a term whose factor is zero drops out.
    """
    tape = Tape.of(expression)
    given = dict.fromkeys(keys(symbols), AFFINE) | dict.fromkeys(
        keys(free_of) if free_of is not None else (), OTHER
    )
    degrees, rows = list[int](), [True] * tape.size
    for code, arguments, value in tape.operations:
        parts = [degrees[k] for k in arguments]
        if code == ca.OP_INPUT:
            degree = given.get(int(value), CONSTANT)
        elif code in _SUMS:
            degree = max(parts)
        elif code == ca.OP_MUL:
            degree = min(sum(parts), OTHER)
        elif code == ca.OP_DIV and parts[1] == CONSTANT:
            degree = parts[0]
        elif code == ca.OP_IF_ELSE_ZERO and parts[0] == CONSTANT:
            degree = parts[1]
        else:
            degree = OTHER if any(parts) else CONSTANT
        degrees.append(degree)
        if code == ca.OP_OUTPUT:
            rows[int(value)] = degree != OTHER
    return rows
