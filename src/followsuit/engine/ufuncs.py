"""NumPy's element-wise functions, on CasADi scalars. Traced plants and scenarios' expressions both use them.

Every comparison is written with `<`, so that the integrator has one kind of switch to locate.
"""

import math
import operator
from collections.abc import Callable

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import remainder

_SAME = "sin cos tan sinh cosh tanh exp log sqrt sign floor ceil fabs fmin fmax copysign erf"
UFUNCS: dict[str, Callable[..., SX]] = {
    **{name: getattr(ca, name) for name in _SAME.split()},
    **{
        f"arc{name}": getattr(ca, f"a{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
    },
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "float_power": operator.pow,
    "negative": operator.neg,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "absolute": ca.fabs,
    "minimum": ca.fmin,
    "maximum": ca.fmax,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "cbrt": lambda x: ca.sign(x) * ca.fabs(x) ** (1 / 3),
    "hypot": lambda x, y: ca.sqrt(x * x + y * y),
    "expm1": lambda x: ca.exp(x) - 1,
    "log1p": lambda x: ca.log(1 + x),
    "log2": lambda x: ca.log(x) / math.log(2),
    "log10": lambda x: ca.log(x) / math.log(10),
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    "floor_divide": lambda x, y: ca.floor(x / y),
    "remainder": remainder,
    "heaviside": lambda x, middle: (x > 0) + middle * (1 - (x > 0) - (x < 0)),
    "less": lambda x, y: x < y,
    "greater": lambda x, y: y < x,
    "less_equal": lambda x, y: 1 - (y < x),
    "greater_equal": lambda x, y: 1 - (x < y),
    "equal": lambda x, y: 1 - (x < y) - (y < x),
    "not_equal": lambda x, y: (x < y) + (y < x),
    **dict.fromkeys(("logical_and", "bitwise_and"), operator.mul),
    **dict.fromkeys(("logical_or", "bitwise_or"), ca.fmax),
    **dict.fromkeys(("logical_not", "invert"), lambda x: 1 - x),
}
