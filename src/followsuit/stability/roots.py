"""Counts the growing roots of a sampled loop with delays, by the argument principle."""

import numpy as np

from followsuit.parameters import Array
from followsuit.simulation.symbolic_loop import Unsupported
from followsuit.stability.linear_loop import DENSE, Complex, LinearLoop, frequencies

MOST_POINTS = 200_000


def roots_beyond(loop: LinearLoop, rate: float) -> int:
    """How many roots grow faster than `rate` (1/s).

    Over z to the number of states, det(E - P F) is a polynomial in 1/z. So its phase falls by π for each such
    root, from zero frequency to Nyquist's. An interval is halved until its slopes predict its change.
    """
    grid = np.append(0.0, frequencies([loop], 4))
    points = np.array([grid, *_log_determinant(loop, rate, grid)])
    left, right, turned, seen = points[:, :-1], points[:, 1:], 0.0, 0
    while left.size:
        width = (right[0] - left[0]).real
        predicted = width * (left[2] + right[2]) / 2
        miss = right[1] - left[1] - predicted
        miss.imag = (miss.imag + np.pi / 2) % np.pi - np.pi / 2
        good = (abs(miss) < 0.1) & (width * abs(right[2] - left[2]) < 1)
        turned += (predicted + miss).imag[good].sum()
        left, right = left[:, ~good], right[:, ~good]
        if (seen := seen + left.shape[1]) > MOST_POINTS:
            raise Unsupported("the roots of its linearised loop could not be counted")
        middle = (left[0] + right[0]).real / 2
        new = np.array([middle, *_log_determinant(loop, rate, middle)])
        left, right = np.hstack([left, new]), np.hstack([new, right])
    return round(loop.states.sum() - turned / np.pi)


def _log_determinant(loop: LinearLoop, rate: float, omega: Array) -> tuple[Complex, Complex]:
    """Its values, up to a multiple of πi, and its slopes in the frequency."""
    step = 1e-7 * omega + 1e-2 * abs(rate)
    s = rate + 1j * np.append(omega, omega + step)
    if loop.size <= DENSE:
        sign, size = np.linalg.slogdet(loop.dense(s))
        values = size + 1j * np.angle(sign)
    else:
        values = np.array([np.log(loop.factorised(each).U.diagonal()).sum() for each in s], complex)
    here, there = np.split(values, 2)
    change = there - here
    change.imag = (change.imag + np.pi / 2) % np.pi - np.pi / 2
    return here, change / step
