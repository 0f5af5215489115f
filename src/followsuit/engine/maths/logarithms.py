"""log, and the functions that are made from it.

All write x = 2^k (1 + f) with 1 + f between √½ and √2. Then log(1 + f) = 2 atanh s, where s = f / (2 + f).
"""

from math import inf, nan

from followsuit.engine.instructions import Op
from followsuit.engine.maths.coefficients import FINE_LOG, LOG
from followsuit.engine.maths.exponentials import LN2, REST_OF_LN2, exp
from followsuit.engine.maths.real import (
    Real,
    exact_product,
    exact_sum,
    floor,
    fma,
    from_bits,
    horner,
    mul_add,
    polynomial,
    sqrt,
    where,
)

_ROOT_HALF = 0x3FE6A09E667F3BCD
_REST_OF_TWO_THIRDS = 3.700743415417188e-17


def _reduced(x: Real) -> tuple[Real, Real]:
    """k and f. Subtracting the bits of √½ leaves k in the exponent's place, where it gets a bias of 2048."""
    tiny = x < 2.0**-1022
    x = where(tiny, x * 2.0**54, x)
    biased = Real(Op.BIT_SUB, x, from_bits(_ROOT_HALF + 2**63)) >> 52
    k = (biased ^ 2.0**52) - where(tiny, 2.0**52 + 2048 + 54, 2.0**52 + 2048)
    return k, -1.0 - Real(Op.BIT_SUB, x, biased << 52)  # The bias has turned the sign.


def _or_special(x: Real, logarithm: Real) -> Real:
    return where(x > 0.0, where(x < inf, logarithm, x), where(x.equals(0.0), -inf, nan))


def log(x: Real, rest: Real | None = None) -> Real:
    """Of x plus a small `rest`."""
    k, f = _reduced(x)
    s = f / (f + 2.0)
    tail = k * REST_OF_LN2 if rest is None else mul_add(k, REST_OF_LN2, rest / x)
    tail = mul_add(s, Real(Op.MUL_SUB, s * s, polynomial(LOG, s * s), f), tail)
    return _or_special(x, mul_add(k, LN2, f) + tail)


def log1p(x: Real) -> Real:
    return where(abs(x) < 1e-17, x, log(*exact_sum(x, 1.0)))


def _area(x: Real, sign: float) -> Real:
    """log(x + √(x² + sign))"""
    square, lost = exact_product(x, x)
    total, rest = exact_sum(square, sign)
    total, rest = exact_sum(total, rest + lost)
    root = sqrt(total)
    head, tail = exact_sum(root, x)
    tail += (fma(-root, root, total) + rest) / (root + root).at_least(1e-300)
    huge = x > 1e9
    return log(where(huge, x, head), where(huge, 0.0, tail)) + where(huge, LN2 + REST_OF_LN2, 0.0)


def asinh(x: Real) -> Real:
    return where(abs(x) < 1e-9, x, _area(abs(x), 1.0).with_sign_of(x))


def acosh(x: Real) -> Real:
    return where(x < 1.0, nan, _area(x, -1.0))


def atanh(x: Real) -> Real:
    (above, more), (below, less) = exact_sum(abs(x), 1.0), exact_sum(-abs(x), 1.0)
    ratio = above / below
    rest = (fma(-ratio, below, above) + mul_add(-ratio, less, more)) / below
    return where(abs(x) < 1e-9, x, (0.5 * log(ratio, rest)).with_sign_of(x))


def _fine_log(x: Real) -> tuple[Real, Real]:
    """Two numbers whose sum is log x to 64 bits. Each `_rest` is what a rounded number lacks."""
    k, f = _reduced(x)
    below = f + 2.0
    s = f / below
    s_rest = fma(-s, f, f - (s + s)) / below
    square, square_rest = exact_product(s, s)
    cube, cube_rest = exact_product(square, s)
    cube_rest = mul_add(square_rest, s, cube_rest)
    cubic, tail = exact_product(cube, 2 / 3)
    tail = mul_add(cube, _REST_OF_TWO_THIRDS, mul_add(cube_rest, 2 / 3, tail))
    tail = mul_add(s_rest, horner((2.0, 2.0, 2.0), square), tail)
    head, first = exact_sum(k * LN2, s + s)
    head, second = exact_sum(head, cubic)
    tail = mul_add(cube * square, horner(FINE_LOG, square), mul_add(k, REST_OF_LN2, tail + first + second))
    total = head + tail
    return _or_special(x, total), tail - (total - head)


def power(x: Real, y: Real) -> Real:
    head, tail = _fine_log(abs(x))
    large = y.at_least(-1e300).at_most(1e300)
    exponent, rest = exact_product(head, large)
    exponent = where(abs(head) < inf, exponent, head * y)
    size = exp(exponent, where(abs(exponent) < 750.0, mul_add(tail, large, rest), 0.0))
    signed = where(floor(0.5 * y) < 0.5 * y, size.with_sign_of(x), size)
    fractional = where(x < 0.0, where(x > -inf, nan, size), size)
    return where(x.equals(1.0), 1.0, where(y.equals(0.0), 1.0, where(floor(y) < y, fractional, signed)))
