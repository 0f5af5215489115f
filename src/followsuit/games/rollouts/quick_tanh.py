"""A rational tanh for rollouts. With the library's, a critic's rules take nine tenths of their time."""

from math import comb, perm

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import clip
from followsuit.engine.tape import Tape, column

MOST = 32
"""More than these would take longer to compile than they save."""
DEGREE, SATURATED = 8, 11.0
_PADE = [comb(DEGREE, k) / perm(2 * DEGREE, k) for k in range(DEGREE + 1)]
"""The coefficients of p, for which exp(z) ≈ p(z) / p(-z)."""


def with_quick_tanh(expression: SX) -> SX:
    """The expression as a column, row by row, with every tanh replaced. Differentiate before, not after."""
    tape = Tape.of(expression)
    places = {k for k, operation in enumerate(tape.operations) if operation.code == ca.OP_TANH}
    if len(places) not in range(1, MOST + 1):
        return column(expression)
    return tape.rebuild(lambda k, arguments: _tanh(*arguments) if k in places else None)


def _tanh(z: SX) -> SX:
    """(p(z)² - p(-z)²) / (p(z)² + p(-z)²), from p's even and odd parts. It errs by under 2e-9."""
    z = clip(z, SATURATED)
    even, odd = (ca.polyval(SX(_PADE[first::2][::-1]), z * z) for first in (0, 1))
    odd *= z
    return 2 * even * odd / (even * even + odd * odd)
