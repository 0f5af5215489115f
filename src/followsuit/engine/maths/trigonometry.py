"""The circular functions, their inverses, and hypot."""

from collections.abc import Sequence
from math import inf, pi

from followsuit.engine.maths.coefficients import ASIN, ATAN, COS, SIN, TAN
from followsuit.engine.maths.real import (
    ROUNDER,
    Number,
    Real,
    exact_product,
    exact_sum,
    fma,
    mul_add,
    polynomial,
    sqrt,
    where,
)

_REST_OF_PI, _LAST_OF_PI = 1.2246467991473532e-16, -2.9947698097183397e-33


def _half_turns(x: Real) -> tuple[Real, Real]:
    """For x = kπ + r: r, and the sign bit of (-1)^k. A sine and a cosine of one angle share this work."""
    rounded = mul_add(x, 1 / pi, ROUNDER)
    k = rounded - ROUNDER
    r = mul_add(k, -_REST_OF_PI, fma(k, -pi, x))
    return r.at_most(1.6).at_least(-1.6), rounded << 63  # The limits only act on absurd angles.


def sin(x: Real) -> Real:
    r, sign = _half_turns(x)
    cube = mul_add(r * r, r, 0.0)  # Adding zero makes sin(-0) come out as -0.
    return mul_add(polynomial(SIN, r * r), cube, r) ^ sign


def cos(x: Real) -> Real:
    r, sign = _half_turns(x)
    return mul_add(polynomial(COS, r * r), r * r, 1.0) ^ sign


def tan(x: Real) -> Real:
    """For x = kπ/2 + r and E = r cot r, it is r / E or -E / r."""
    rounded = mul_add(x, 2 / pi, ROUNDER)
    k = rounded - ROUNDER
    product, lost = exact_product(k, -_REST_OF_PI / 2)
    head, tail = exact_sum(fma(k, -pi / 2, x), product)
    r, rest = exact_sum(head, mul_add(k, -_LAST_OF_PI / 2, tail + lost))
    r = r.at_most(0.8).at_least(-0.8)
    series, odd = polynomial(TAN, r * r), ((rounded << 63) ^ 1.0) < 0.0
    above = mul_add(-r, r * r * series, rest * mul_add(r * r, 0.9, 1.0))  # The factor is nearly E / cos² r.
    ratio = where(odd, -1.0, above) / where(odd, r, mul_add(r * r, series, 1.0))
    share = mul_add(r * r, series, mul_add(ratio, rest, fma(ratio, r, 1.0)))
    return where(abs(x) < 1e-9, x, where(odd, mul_add(ratio, share, ratio), r + ratio))


def _angle(eighths: Number, factor: Number, r: Real, coefficients: Sequence[float]) -> Real:
    """So many eighths of a turn, plus `factor` times an odd series in r."""
    term = r * factor
    tail = mul_add(term * (r * r), polynomial(coefficients, r * r), eighths * (_REST_OF_PI / 4))
    return mul_add(eighths, pi / 4, term) + tail


def _sine_or_half(x: Real) -> tuple[Real, Real]:
    """Whether |x| is over a half. And |x|, or in that case the sine of half the angle that is left to π/2."""
    steep = abs(x) > 0.5
    return steep, where(steep, sqrt(mul_add(abs(x), -0.5, 0.5)), abs(x))


def asin(x: Real) -> Real:
    steep, r = _sine_or_half(x)
    return _angle(where(steep, 2.0, 0.0), where(steep, -2.0, 1.0), r, ASIN).with_sign_of(x)


def acos(x: Real) -> Real:
    steep, r = _sine_or_half(x)
    eighths = where(steep, where(x < 0.0, 4.0, 0.0), 2.0)
    return _angle(eighths, where(steep, 2.0, -1.0), r.with_sign_of(x), ASIN)


def atan2(y: Real, x: Real) -> Real:
    """Measures from the nearest axis or diagonal."""
    steep, behind = abs(y) > abs(x), ((x & -0.0) ^ 1.0) < 0.0
    short, long = where(steep, abs(x), abs(y)), where(steep, abs(y), abs(x))
    scale = where(long > 2.0**500, 2.0**-100, 2.0**100)
    short, long = short * scale, long * scale
    diagonal = short > 0.55 * long.at_most(1e300)
    ratio = where(diagonal, short - long, short) / where(diagonal, short + long, long)
    eighths = where(diagonal, 1.0, where(steep, 2.0, 0.0))
    factor = where(steep, -1.0, 1.0) ^ (x & -0.0)
    r = where(short.equals(long), 0.0, ratio)
    return _angle(where(behind, 4.0 - eighths, eighths), factor, r, ATAN).with_sign_of(y)


def atan(x: Real) -> Real:
    size = abs(x)
    steep, sloping = size > 1 / 0.55, size > 0.55
    above = where(steep, -1.0, where(sloping, size - 1.0, size))
    r = above / where(steep, size, where(sloping, size + 1.0, 1.0))
    return _angle(where(steep, 2.0, where(sloping, 1.0, 0.0)), 1.0, r, ATAN).with_sign_of(x)


def hypot(x: Real, y: Real) -> Real:
    size = abs(x) + abs(y)
    huge, tiny = size > 2.0**500, size < 2.0**-400
    scale, back = (where(huge, 2.0**-power, where(tiny, 2.0**power, 1.0)) for power in (600, -600))
    a, b = x * scale, y * scale
    return where(abs(x).equals(inf), inf, where(abs(y).equals(inf), inf, sqrt(mul_add(a, a, b * b)) * back))
