"""Small operations that CasADi lacks."""

import math
from collections.abc import Sequence

import casadi as ca
from casadi import SX


def between(value: SX, low: SX | float, high: SX | float) -> SX:
    return ca.fmin(ca.fmax(value, low), high)


def clip(value: SX, limit: SX | float | None) -> SX:
    """Within ±`limit`, if there is one."""
    return value if limit is None else between(value, -limit, limit)


def remainder(value: SX, length: SX | float) -> SX:
    """With the sign of `length`, as Python's % has."""
    return value - length * ca.floor(value / length)


def wrap(value: SX, rows: Sequence[int]) -> SX:
    """The column, with the angles in `rows` brought to between -π and π."""
    wrapped = SX(value)
    for row in rows:
        wrapped[row] = value[row] - math.tau * ca.floor(value[row] * (1 / math.tau) + 0.5)
    return wrapped


def reciprocal(x: SX) -> SX:
    """1/x, written so that CasADi does not turn each product with it back into a slow division."""
    return 2 / (2 * x)
