"""The functions and operators that an expression may use."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import casadi as ca
from casadi import SX


def _step(x: SX) -> SX:
    return 1 - (x < 0)


def _clip(x: SX, low: SX, high: SX) -> SX:
    return ca.fmin(ca.fmax(x, low), high)


_PLAIN = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp log sqrt sign floor ceil erf"

FUNCTIONS: dict[str, tuple[int | None, Callable[..., SX]]] = {
    **{name: (1, getattr(ca, name)) for name in _PLAIN.split()},
    **{f"arc{name}": (1, getattr(ca, f"a{name}")) for name in ("sin", "cos", "tan")},
    "abs": (1, ca.fabs),
    "ln": (1, ca.log),
    "log2": (1, lambda x: ca.log(x) / math.log(2)),
    "log10": (1, lambda x: ca.log(x) / math.log(10)),
    "pow": (2, operator.pow),
    "atan2": (2, ca.atan2),
    "hypot": (2, lambda x, y: ca.sqrt(x * x + y * y)),
    "mod": (2, lambda x, y: x - y * ca.floor(x / y)),
    "min": (None, lambda *values: reduce(ca.fmin, values)),
    "max": (None, lambda *values: reduce(ca.fmax, values)),
    "clip": (3, _clip),
    "sat": (1, lambda x: _clip(x, SX(-1), SX(1))),
    "step": (1, _step),
    "pulse": (3, lambda x, start, end: (1 - (x < start)) * (x < end)),
    "where": (3, ca.if_else),
}
"""By name, the number of arguments (None for two or more) and the function."""

# Every comparison is written with `<`, so that the integrator has one kind of switch to locate.
COMPARISONS: dict[str, Callable[[SX, SX], SX]] = {
    "<": lambda a, b: a < b,
    ">": lambda a, b: b < a,
    "<=": lambda a, b: 1 - (b < a),
    ">=": lambda a, b: 1 - (a < b),
}
SUMS: dict[str, Callable[[SX, SX], SX]] = {"+": operator.add, "-": operator.sub}
PRODUCTS: dict[str, Callable[[SX, SX], SX]] = {"*": operator.mul, "/": operator.truediv}
