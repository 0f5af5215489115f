"""Turns rows of a file into a smooth path: through a table's rows, or between a recording's noisy ones."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.interpolate import BSpline, PPoly
from scipy.linalg import solveh_banded

from followsuit.logs.samples import FEW
from followsuit.parameters import Array
from followsuit.plants.waypoints import BRAKING, MOST_PIECES, through

DEGREE = 5
"""Quintic, so that the jerk, which the leader sends, is continuous."""
SPARSE = 0.25
"""Seconds. Rows this far apart are waypoints in any number: their noise hardly harms a derivative."""
_STIFFNESS = 1e-6
"""A slight penalty on bending, which decides the path where there are no samples."""


def smooth_path(times: Array, values: Array, slopes: Array, spacing: float | None = None) -> PPoly:
    """Quintics on even knots, of which the last is constant. The arrays are as for `through`.

    `spacing` is the seconds between the knots of a least-squares fit, or 0 to pass through the rows.
    By default the data decide.
    """
    if spacing:
        return _fitted(times, values, math.ceil(min(times[-1] / spacing, 8 * len(times), MOST_PIECES)))
    gap, ranges = float(np.median(np.diff(times))), np.ptp(values, axis=0)
    waypoints = len(times) < FEW or gap >= SPARSE
    if spacing is None and len(times) >= FEW and ranges.any():
        fit = _fitted(times, values, _best_pieces(times / times[-1], values - values.mean(axis=0)))
        moving = values[:, ranges > 0] / ranges[ranges > 0]
        miss = (np.abs(fit(times) - values).max(axis=0)[ranges > 0] / ranges[ranges > 0]).max()
        dwells = (np.ptp(sliding_window_view(moving, 3 if waypoints else 5, axis=0), axis=-1) == 0).any()
        noise = max(_noise(times, signal) for signal in moving.T)
        exact = waypoints or (dwells and gap > 0.099) or noise < min(1e-6, miss / 100)
        if not exact or (miss < 1e-4 and not dwells):
            return fit
    return through(times, values, slopes, rest=waypoints)


def _noise(times: Array, signal: Array) -> float:
    """The median sixth difference where the signal moves, scaled to be the deviation of white noise.

    A table made of a few polynomials has none, since its corners are few. Nor has one of a few large steps.
    """
    changes = np.flatnonzero(steps := np.diff(signal))
    if np.abs(steps[changes]).min() > 0.05 * np.ptp(signal) and (np.diff(changes) >= 5).all():
        return 0.0
    starts = (changes[:: 1 + len(changes) // 2000] - 3).clip(0, len(times) - 7)
    t, y = (sliding_window_view(part, 7)[starts] for part in (times, signal))
    apart = (t[:, :, None] - t[:, None, :]) / np.ptp(t, axis=1)[:, None, None]
    weights = 1 / (apart + np.eye(7)).prod(axis=2)
    differences = (weights * (y - y[:, :1])).sum(axis=1) / np.linalg.norm(weights, axis=1)
    return 1.48 * float(np.median(np.abs(differences)))


def _fitted(times: Array, values: Array, pieces: int) -> PPoly:
    """A least-squares spline, which brakes to rest after the last row."""
    span, centre = times[-1], values.mean(axis=0)
    points = centre + _fit(times / span, values - centre, pieces)[0]
    # Halving the knots' spacing keeps the curve, and gives the braking enough pieces to be smooth.
    while span / pieces > BRAKING / 16 and 2 * pieces <= MOST_PIECES // 10:
        points, pieces = _halve(points), 2 * pieces
    step = span / pieces
    points = _brake(points, math.ceil(min(BRAKING, span) / step))
    curve, starts = _curve(points), np.arange(len(points) - DEGREE)
    powers = [curve(starts, nu=power) / (math.factorial(power) * step**power) for power in range(DEGREE + 1)]
    coefficients = np.array(powers[::-1])
    coefficients[:-1, -1] = 0  # The last piece stays in force, so not even rounding may move it.
    return PPoly(coefficients, step * np.arange(len(starts) + 1))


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
