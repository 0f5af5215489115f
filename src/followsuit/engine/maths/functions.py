"""Each elementary function as a list of operations, which the LLVM code and the exported C both follow.

They are within 2 ulp, and treat zeros, infinities and NaN as C does. The exceptions are sine and cosine,
which are within 2 ulp of 1, and angles beyond 1e12, where those two and the tangent lose accuracy.
"""

from collections.abc import Callable
from functools import cache

import casadi as ca

from followsuit.engine.maths import exponentials, logarithms, trigonometry
from followsuit.engine.maths.real import Real, record
from followsuit.engine.tape import Operation

FUNCTIONS: dict[int, Callable[..., Real]] = {
    getattr(ca, f"OP_{name.upper()}"): getattr(module, name)
    for module, names in (
        (exponentials, "exp expm1 sinh cosh tanh erf"),
        (logarithms, "log log1p asinh acosh atanh"),
        (trigonometry, "sin cos tan asin acos atan atan2 hypot"),
    )
    for name in names.split()
} | dict.fromkeys((ca.OP_POW, ca.OP_CONSTPOW), logarithms.power)


@cache
def definition(function: Callable[..., Real], arguments: int) -> list[Operation]:
    return record(function, arguments)
