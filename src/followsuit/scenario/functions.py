"""The functions and operators that an expression may use."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between, clip
from followsuit.engine.ufuncs import UFUNCS

_AS_IN_NUMPY = "sin cos tan arcsin arccos arctan sinh cosh tanh exp log log2 log10 sqrt sign floor ceil erf"
_INVERTED = "sin cos tan sinh cosh tanh"


def power(base: SX, exponent: SX) -> SX:
    """A ratio of odd numbers, such as 3/5, gives the real root of a negative base too."""
    if exponent.is_constant() and math.isfinite(value := float(exponent)) and value > 0:
        ratio = Fraction(value).limit_denominator(99)
        if ratio.denominator > 1 and ratio.numerator * ratio.denominator % 2 and float(ratio) == value:
            return ca.sign(base) * ca.fabs(base) ** value
    return base**exponent


def _step(x: SX) -> SX:
    return 1 - (x < 0)


def _pulse(x: SX, start: SX, end: SX) -> SX:
    return (1 - (x < start)) * (x < end)


FUNCTIONS: dict[str, tuple[int | None, Callable[..., SX]]] = {
    **{name: (1, UFUNCS[name]) for name in _AS_IN_NUMPY.split()},
    **{f"a{name}": (1, UFUNCS[f"arc{name}"]) for name in _INVERTED.split()},
    "abs": (1, UFUNCS["absolute"]),
    "ln": (1, UFUNCS["log"]),
    "pow": (2, power),
    "atan2": (2, UFUNCS["arctan2"]),
    "hypot": (2, UFUNCS["hypot"]),
    "mod": (2, UFUNCS["remainder"]),
    "min": (None, lambda *values: reduce(ca.fmin, values)),
    "max": (None, lambda *values: reduce(ca.fmax, values)),
    "clip": (3, between),
    "sat": (1, partial(clip, limit=1)),
    "step": (1, _step),
    "pulse": (3, _pulse),
    "where": (3, ca.if_else),
}
"""By name, the number of arguments (None for two or more) and the function."""

COMPARISONS = {
    "<": UFUNCS["less"],
    ">": UFUNCS["greater"],
    "<=": UFUNCS["less_equal"],
    ">=": UFUNCS["greater_equal"],
}
SUMS = {"+": UFUNCS["add"], "-": UFUNCS["subtract"]}
PRODUCTS = {"*": UFUNCS["multiply"], "/": UFUNCS["divide"]}
