"""Sine and cosine as inline code, which is what an arm's equations spend most of their time on.

A library call saves every vector register, and reduces the same angle once for each function.
Here x = kπ + r, and both are polynomials in r. The error is under 5e-16 for |x| up to 1e12.
"""

import math

from followsuit.engine.llvm.assembly import Assembly

# Taylor series of (sin r - r) / r³ and (cos r - 1) / r² in r², economised on |r| ≤ π/2.
_SINE = (
    -0.16666666666666666,
    0.008333333333333316,
    -0.00019841269841254893,
    2.7557319219141012e-06,
    -2.505210761413159e-08,
    1.605897712487885e-10,
    -7.643964258046905e-13,
    2.731368945932043e-15,
)
_COSINE = (
    -0.5,
    0.04166666666666633,
    -0.001388888888886056,
    2.480158729240474e-05,
    -2.7557317761965877e-07,
    2.0876630516342764e-09,
    -1.1464678572086615e-11,
    4.627533810591563e-14,
)
_ROUNDER = 1.5 * 2**52
"""Adding this rounds to a whole number, and leaves that number's parity in the last bit."""
_REST_OF_PI = 1.2246467991473532e-16


class Angle:
    """The reduction is exact only where multiply-adds are fused."""

    def __init__(self, code: Assembly, x: str) -> None:
        self.code, vector, bits = code, code.vector, code.of("i64")
        rounded = code.fma(x, code.constant(1 / math.pi), code.constant(_ROUNDER))
        k = code.emit(f"fsub {vector} {rounded}, {code.constant(_ROUNDER)}")
        self.sign = code.emit(
            f"shl {bits} {code.emit(f'bitcast {vector} {rounded} to {bits}')}, splat (i64 63)"
        )
        self.r = code.fma(k, code.constant(-_REST_OF_PI), code.fma(k, code.constant(-math.pi), x))
        for relation, edge in (
            ("ogt", code.constant(1.6)),
            ("olt", code.constant(-1.6)),
        ):  # For absurd angles.
            beyond = code.emit(f"fcmp {relation} {vector} {self.r}, {edge}")
            self.r = code.emit(f"select {code.of('i1')} {beyond}, {vector} {edge}, {vector} {self.r}")
        self.square = code.emit(f"fmul {vector} {self.r}, {self.r}")
        self.fourth = code.emit(f"fmul {vector} {self.square}, {self.square}")

    def sine(self) -> str:
        return self._series(_SINE, self.code.emit(f"fmul {self.code.vector} {self.square}, {self.r}"), self.r)

    def cosine(self) -> str:
        return self._series(_COSINE, self.square, self.code.constant(1))

    def _series(self, coefficients: tuple[float, ...], factor: str, first: str) -> str:
        """(-1)^k (first + factor Σ c_n r^2n). Even and odd terms are summed apart, which halves the wait."""
        code, vector, bits = self.code, self.code.vector, self.code.of("i64")
        even, odd = map(code.constant, coefficients[-2:])
        for n in range(len(coefficients) - 4, -1, -2):
            even = code.fma(even, self.fourth, code.constant(coefficients[n]))
            odd = code.fma(odd, self.fourth, code.constant(coefficients[n + 1]))
        value = code.fma(code.fma(odd, self.square, even), factor, first)
        flipped = code.emit(f"xor {bits} {code.emit(f'bitcast {vector} {value} to {bits}')}, {self.sign}")
        return code.emit(f"bitcast {bits} {flipped} to {vector}")
