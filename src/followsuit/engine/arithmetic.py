"""Small operations that CasADi lacks."""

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


def reciprocal(x: SX) -> SX:
    """1/x, written so that CasADi does not turn each product with it back into a slow division."""
    return 2 / (2 * x)
