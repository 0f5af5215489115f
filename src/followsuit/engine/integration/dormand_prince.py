"""The Dormand-Prince 5(4) pair and its fourth-order interpolant."""

import casadi as ca
import numpy as np
from casadi import SX

NODES = (0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1)
ROWS = (
    (),
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
"""Stage s is evaluated at y + dt Σ ROWS[s][j] k_j. The last is the step's result."""
ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
CORNER_CAUTION = 100
"""By how much ERROR can fall short of the true error when the slope is not smooth."""
SAMPLED = (0, 2, 3, 6)
"""The stages whose points are close enough to the path to show what it crosses."""
_QUARTIC = (
    -12715105075 / 11282082432,
    0,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)


def interpolation(share: SX | float) -> list[SX | float]:
    """The weights of the slopes for the state at `share` of the step."""
    unit, rest = np.eye(len(NODES)).tolist(), 1 - share
    return [
        share * (b + rest * (first - b + share * (2 * b - first - last + rest * d)))
        for b, first, last, d in zip((*ROWS[-1], 0), unit[0], unit[-1], _QUARTIC, strict=True)
    ]


def growth(error: SX, last: SX) -> tuple[SX, SX]:
    """By how much the step may grow after a squared `error`, and what to pass as `last` next time (first 0).

    Weighing the error's trend too (Gustafsson's PI rule) avoids most rejected steps.
    """
    logarithm = ca.log(error + 1e-30)
    return ca.exp(0.04 * last - 0.07 * logarithm), ca.fmax(logarithm, -18)
