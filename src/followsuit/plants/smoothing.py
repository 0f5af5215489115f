"""Turns recorded samples into a smooth path that brakes to rest after the last one."""

import math

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import solveh_banded

from followsuit.parameters import Array
from followsuit.plants.path import Spline

DEGREE = 5
"""Quintic, so that the jerk, which the leader sends, is continuous."""
WAYPOINTS = 50
"""Fewer samples than this are too few to tell noise from motion, and the path passes through them."""
BRAKING = 0.5
"""Seconds."""
MOST_PIECES = 1_000_000
_STIFFNESS = 1e-6
"""A slight penalty on bending, which decides the path where there are no samples."""


def smooth_path(times: Array, values: Array, spacing: float | None = None) -> Spline:
    """A least-squares spline through `values` (time, agent, signal), at `times` that ascend from zero.

    `spacing`, the seconds between knots, is by default the one that the data support best.
    """
    span, flat = times[-1], values.reshape(len(times), -1)
    centre = flat.mean(axis=0)
    shares, flat = times / span, flat - centre
    if spacing is not None:
        pieces = math.ceil(min(span / spacing, 8 * len(times), MOST_PIECES))
    elif len(times) < WAYPOINTS:
        pieces = math.ceil(min(2 / np.diff(shares).min(), 400))
    else:
        pieces = _best_pieces(shares, flat)
    points = centre + _fit(shares, flat, pieces)[0]
    # Halving the knots' spacing keeps the curve, and gives the braking enough pieces to be smooth.
    while span / pieces > BRAKING / 16 and 2 * pieces <= MOST_PIECES // 10:
        points, pieces = _halve(points), 2 * pieces
    step = span / pieces
    points = _brake(points, math.ceil(min(BRAKING, span) / step))
    curve, starts = _curve(points), np.arange(len(points) - DEGREE)
    powers = [curve(starts, nu=power) / (math.factorial(power) * step**power) for power in range(DEGREE + 1)]
    coefficients = np.stack(powers, axis=1).reshape(len(starts), DEGREE + 1, *values.shape[1:])
    coefficients[-1, 1:] = 0  # The last piece stays in force, so not even rounding may move it.
    return Spline(step, coefficients.swapaxes(1, 2))


def _curve(points: Array) -> BSpline:
    """On knots one apart, the first piece starting at zero."""
    return BSpline(np.arange(-DEGREE, len(points) + 1.0), points, DEGREE)


def _fit(shares: Array, values: Array, pieces: int) -> tuple[Array, Array]:
    """The control points, and each signal's sum of squared residuals."""
    size = pieces + DEGREE
    basis = BSpline.design_matrix(shares * pieces, np.arange(-DEGREE, size + 1.0), DEGREE, extrapolate=True)
    bending = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(size - 2, size))
    normal = basis.T @ basis + _STIFFNESS * (bending.T @ bending)
    bands = np.array([np.pad(normal.diagonal(-k), (0, k)) for k in range(DEGREE + 1)])
    points = solveh_banded(bands, basis.T @ values, lower=True)
    return points, ((basis @ points - values) ** 2).sum(axis=0)


def _best_pieces(shares: Array, values: Array) -> int:
    """By the Bayesian information criterion, for the signal that needs the most."""
    samples, floor = len(shares), (1e-8 * np.ptp(values, axis=0)) ** 2 + np.finfo(float).tiny
    most = min(0.8 * samples - DEGREE, MOST_PIECES)
    choices = np.unique(np.geomspace(1, most, 2 * round(math.log2(most))).astype(int))
    least, best = np.full(len(floor), np.inf), np.zeros(len(floor), dtype=int)
    for pieces in choices[::-1]:
        freedom = pieces + DEGREE
        misfit = samples * np.log(_fit(shares, values, pieces)[1] / (samples - freedom) + floor)
        score = misfit + freedom * math.log(samples)
        best[score <= least], least = pieces, np.minimum(score, least)
        if (misfit > least)[best == best.max()].any():  # Fewer pieces only fit that signal worse.
            break
    return int(best.max())


def _halve(points: Array) -> Array:
    """The control points of the same curve on twice as many knots (Lane and Riesenfeld)."""
    points = np.repeat(points, 2, axis=0)
    for _ in range(DEGREE):
        points = (points[1:] + points[:-1]) / 2
    return points


def _brake(points: Array, pieces: int) -> Array:
    """Adds control points whose steps fade to nothing. The curve so far does not depend on them."""
    ahead = np.arange(1.0, pieces + 1)[:, None]
    steps = np.diff(points[-3:], axis=0)
    share = ahead / pieces
    fade = 1 - share**3 * (10 - 15 * share + 6 * share**2)
    added = points[-1] + np.cumsum(fade * (steps[1] + ahead * (steps[1] - steps[0])), axis=0)
    return np.concatenate([points, added, np.repeat(added[-1:], DEGREE, axis=0)])
