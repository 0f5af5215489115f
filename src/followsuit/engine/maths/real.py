"""A double whose arithmetic is recorded exactly as it is written. CasADi would simplify (a + b) - b."""

import struct
from collections.abc import Callable, Sequence
from functools import partialmethod
from typing import TypeAlias

import casadi as ca

from followsuit.engine.instructions import Op
from followsuit.engine.tape import Operation

Number: TypeAlias = "Real | float"
ROUNDER = 1.5 * 2**52
"""Adding this rounds to a whole number, and leaves that number in the last bits."""


class Real:
    """An operation on `arguments`. The operators &, ^, << and >> work on the bits."""

    def __init__(self, code: int, *arguments: Number, value: float = 0) -> None:
        self.code, self.value = code, value
        self.arguments = [a if isinstance(a, Real) else Real(ca.OP_CONST, value=a) for a in arguments]

    def _with(self, code: int, other: Number) -> "Real":
        return Real(code, self, other)

    def _after(self, code: int, other: Number) -> "Real":
        return Real(code, other, self)

    __add__ = __radd__ = partialmethod(_with, ca.OP_ADD)
    __mul__ = __rmul__ = partialmethod(_with, ca.OP_MUL)
    __sub__, __rsub__ = partialmethod(_with, ca.OP_SUB), partialmethod(_after, ca.OP_SUB)
    __truediv__, __rtruediv__ = partialmethod(_with, ca.OP_DIV), partialmethod(_after, ca.OP_DIV)
    __lt__, __gt__ = partialmethod(_with, ca.OP_LT), partialmethod(_after, ca.OP_LT)
    __and__, __xor__ = partialmethod(_with, Op.BIT_AND), partialmethod(_with, Op.BIT_XOR)
    equals, with_sign_of = partialmethod(_with, ca.OP_EQ), partialmethod(_with, ca.OP_COPYSIGN)
    at_most, at_least = partialmethod(_with, ca.OP_FMIN), partialmethod(_with, ca.OP_FMAX)
    """NaN stays NaN."""

    def __neg__(self) -> "Real":
        return Real(ca.OP_NEG, self)

    def __abs__(self) -> "Real":
        return Real(ca.OP_FABS, self)

    def __lshift__(self, count: int) -> "Real":
        return Real(Op.SHIFT_LEFT, self, value=count)

    def __rshift__(self, count: int) -> "Real":
        return Real(Op.SHIFT_RIGHT, self, value=count)


def record(function: Callable[..., Real], count: int) -> list[Operation]:
    """What a function does to `count` arguments. The last operation is its result."""
    places: dict[Real, int] = {}
    operations: dict[str, tuple[int, Operation]] = {}

    def place(real: Real) -> int:
        if real not in places:
            operation = Operation(real.code, tuple(map(place, real.arguments)), real.value)
            places[real] = operations.setdefault(repr(operation), (len(operations), operation))[0]
        return places[real]

    place(function(*(Real(ca.OP_INPUT, value=k) for k in range(count))))
    return [operation for _, operation in operations.values()]


def from_bits(bits: int) -> float:
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def where(condition: Real, yes: Number, no: Number) -> Real:
    return Real(Op.SELECT, condition, yes, no)


def sqrt(x: Real) -> Real:
    return Real(ca.OP_SQRT, x)


def floor(x: Real) -> Real:
    return Real(ca.OP_FLOOR, x)


def fma(a: Number, b: Number, c: Number) -> Real:
    """a b + c, where the result depends on there being only one rounding."""
    return Real(Op.FMA, a, b, c)


def mul_add(a: Number, b: Number, c: Number) -> Real:
    return Real(Op.MUL_ADD, a, b, c)


def exact_sum(a: Real, b: Number) -> tuple[Real, Real]:
    """The rounded sum, and what it lacks."""
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def exact_product(a: Real, b: Number) -> tuple[Real, Real]:
    product = a * b
    return product, fma(a, b, -product)


def horner(coefficients: Sequence[float], x: Real) -> Real:
    total = Real(ca.OP_CONST, value=coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = mul_add(total, x, coefficient)
    return total


def polynomial(coefficients: Sequence[float], x: Real) -> Real:
    """Even and odd terms are summed apart, which halves the wait."""
    return mul_add(horner(coefficients[1::2], x * x), x, horner(coefficients[::2], x * x))
