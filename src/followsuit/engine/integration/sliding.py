"""Sliding along switching surfaces, as a joint does that Coulomb friction holds still."""

import casadi as ca
from casadi import SX

from followsuit.engine.program import Assign, Body, Table, While

REGULARISATION = 1e-10
"""Lets two switches share one surface."""


def eliminate(A: SX, b: SX) -> SX:
    """Solves A x = b without pivoting."""
    rows = ca.horzcat(A, b)
    for k in range(A.size1()):
        pivot = rows[k, :] / rows[k, k]
        rows -= rows[:, k] @ pivot
        rows[k, :] = pivot
    return rows[:, -1]


def slide(table: Table, value: SX, start: SX, open_: SX, drift: SX, B: SX, status: SX) -> Body:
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
