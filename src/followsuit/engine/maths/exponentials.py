"""exp, and the functions that are made from it. All write x = k ln 2 + r, with a polynomial in r."""

from followsuit.engine.instructions import Op
from followsuit.engine.maths.coefficients import ERF, ERFC, EXP, TANH
from followsuit.engine.maths.real import ROUNDER, Real, horner, mul_add, polynomial, where

LN2, REST_OF_LN2 = 0.6931471803691238, 1.9082149292705877e-10
"""The first has so few bits that its product with any exponent is exact."""
_PER_LN2 = 1.4426950408889634


def _reduced(x: Real, bias: int = 1023, step: float = 1.0) -> tuple[Real, Real, Real]:
    """For x = k `step` ln 2 + r: a number with k + `bias` in its last bits, k, and nearly r, exactly."""
    rounded = mul_add(x, _PER_LN2 / step, ROUNDER + bias)
    k = rounded - (ROUNDER + bias)
    return rounded, k, mul_add(k, -LN2 * step, x)


def _factors(rounded: Real) -> tuple[Real, Real]:
    """Two numbers whose product is 2^k, which need not itself be one. The bias is twice 1023."""
    half = rounded >> 1 << 52
    return half, Real(Op.BIT_SUB, rounded << 52, half)


def exp(x: Real, rest: Real | None = None) -> Real:
    """Of x plus a small `rest`."""
    rounded, k, r = _reduced(x.at_least(-746.0).at_most(710.0), 2046)
    r = mul_add(k, -REST_OF_LN2, r) if rest is None else r + mul_add(k, -REST_OF_LN2, rest)
    first, second = _factors(rounded)
    return mul_add(mul_add(r * r, polynomial(EXP, r), r), first, first) * second


def expm1(x: Real) -> Real:
    rounded, k, head = _reduced(x.at_least(-50.0).at_most(710.0), 1022)
    half, r = rounded << 52, mul_add(k, -REST_OF_LN2, head)
    tail = mul_add(r * r, polynomial(EXP, r), k * -REST_OF_LN2)
    return where(abs(x) < 1e-17, x, 2.0 * mul_add(half, tail, mul_add(half, head, half - 0.5)))


def _hyperbolic(x: Real, sign: float) -> Real:
    """(exp |x| + sign exp -|x|) / 2, by the addition theorem. A quarter of it cannot overflow early."""
    rounded, k, head = _reduced(abs(x).at_most(711.0), 1020)
    r, large = mul_add(k, -REST_OF_LN2, head), rounded << 52
    small, square = (sign / 64) / large, r * r
    value, slope = large + small, large - small
    odd = mul_add(square * r, horner(EXP[1::2], square), k * -REST_OF_LN2)
    tail = mul_add(slope, odd, value * square * horner(EXP[::2], square))
    return 4.0 * (mul_add(slope, head, value) + tail)


def sinh(x: Real) -> Real:
    return where(abs(x) < 1e-9, x, _hyperbolic(x, -1.0).with_sign_of(x))


def cosh(x: Real) -> Real:
    return _hyperbolic(x, 1.0)


def tanh(x: Real) -> Real:
    """With E = r coth r, tanh |x| = (m E + n r) / (n E + m r), where m and n are 2^k ∓ 1.

    Only the difference from the guess min(|x|, 1) is divided, so the division's errors hardly count.
    """
    size = abs(x).at_most(20.0)
    rounded, k, head = _reduced(size, step=0.5)
    r, guess = mul_add(k, -REST_OF_LN2 / 2, head), size.at_most(1.0)
    m, n, excess = (rounded << 52) - 1.0, (rounded << 52) + 1.0, r * r * horner(TANH, r * r)
    a, b = Real(Op.SUB_MUL, guess, n, m), Real(Op.SUB_MUL, guess, m, n)
    difference = mul_add(a, excess, mul_add(b, r, a)) / mul_add(n, excess, mul_add(m, r, n))
    return (guess + difference).with_sign_of(x)


def erf(x: Real) -> Real:
    size = abs(x).at_most(6.0)
    complement = exp(-size * size) * horner(ERFC, 1.0 / (size + 2.0) - 0.25)
    near = mul_add(size, horner(ERF, size * size), size)
    return where(size < 1.0, near, 1.0 - complement).with_sign_of(x)
