"""A path through every row of a table that never overshoots: between two rows, it moves only one way."""

import math

import numpy as np
from scipy.interpolate import PPoly

from followsuit.parameters import Array

BRAKING = 0.5
"""Seconds in which a path that ends in motion comes to rest."""
MOST_PIECES = 1_000_000
_SUBDIVISIONS = 64
"""Pieces in the shortest interval, where the rows are not on an even grid."""
_ON_KNOT = 1e-4
"""Of a piece. A row this near a knot is on it."""


def through(times: Array, values: Array, slopes: Array, *, rest: bool) -> PPoly:
    """Quintics on even knots, with a continuous acceleration. The last is constant.

    `values` and `slopes` are (time, signal), at `times` that ascend from zero. A slope that is NaN is
    estimated, or with `rest` is zero at both ends.
    """
    velocity, acceleration = _parabolas(times, values)
    if rest:
        velocity[[0, -1]] = acceleration[[0, -1]] = 0
    velocity, acceleration = _monotone(
        times, values, np.where(np.isnan(slopes), velocity, slopes), acceleration
    )
    step = _step(times, values.shape[1])
    rows = np.array([values, velocity, acceleration])
    if rows[1:, -1].any():
        braking = step * math.ceil(min(BRAKING, times[-1]) / step)
        stop = np.array([values[-1] + velocity[-1] * braking / 2, 0 * values[-1], 0 * values[-1]])
        times, rows = np.append(times, times[-1] + braking), np.concatenate([rows, stop[:, None]], axis=1)
    knots = step * np.arange(round(times[-1] / step) + 2)
    curve = _quintics(times, *rows)
    at = np.array([curve(np.minimum(knots, times[-1]), order) for order in range(3)])
    # The knots beside a standstill take its value, so that no piece of a dwell moves.
    row, signal = np.nonzero(~rows[1:].any(axis=0))
    for beside in (np.floor(times[row] / step + _ON_KNOT), np.ceil(times[row] / step - _ON_KNOT)):
        at[:, beside.astype(int), signal] = rows[:, row, signal]
    at[:, -2:] = rows[:, -1:]
    return _quintics(knots, *at)


def _parabolas(times: Array, values: Array) -> tuple[Array, Array]:
    """The velocity and acceleration of the parabola through each row and its neighbours."""
    gaps = np.diff(times)[:, None]
    secants = np.diff(values, axis=0) / gaps
    if len(times) == 2:
        return np.repeat(secants, 2, axis=0), 0 * values
    inner = 2 * np.diff(secants, axis=0) / (gaps[1:] + gaps[:-1])
    return np.gradient(values, times, axis=0, edge_order=2), np.concatenate([inner[:1], inner, inner[-1:]])


def _monotone(times: Array, values: Array, v: Array, a: Array) -> tuple[Array, Array]:
    """Cuts the rates until each quintic's six Bézier points are in order, which makes it monotone."""
    gaps = np.diff(times)[:, None]
    secants = np.diff(values, axis=0) / gaps
    way = np.sign(secants)
    before, after = np.concatenate([way[:1], way]), np.concatenate([way, way[-1:]])
    v = np.where((before == after) & (after * v > 0), v, 0.0)
    a = np.where(before * after != 0, a, 0.0)
    a[:-1] = way * np.maximum(way * a[:-1], -4 * np.abs(v[:-1]) / gaps)
    a[1:] = way * np.minimum(way * a[1:], 4 * np.abs(v[1:]) / gaps)
    needed = way * (0.4 * (v[:-1] + v[1:]) + gaps * (a[:-1] - a[1:]) / 20)
    share = np.divide(np.abs(secants), needed, out=np.ones_like(needed), where=needed > np.abs(secants))
    share = np.minimum(np.concatenate([share[:1], share]), np.concatenate([share, share[-1:]]))
    return share * v, share * a


def _step(times: Array, signals: int) -> float:
    """The longest that puts every row on a knot, or else a short one."""
    shortest, span = np.diff(times).min(), times[-1]
    most = max(min(MOST_PIECES, 4 * MOST_PIECES // signals), len(times))
    for parts in range(1, _SUBDIVISIONS + 1):
        pieces = round(min(parts * span / shortest, most))
        places = times * (pieces / span)
        if pieces == most or np.abs(places - np.round(places)).max() < _ON_KNOT:
            break
    return span / pieces


def _quintics(times: Array, p: Array, v: Array, a: Array) -> PPoly:
    """With these values, velocities and accelerations at the times."""
    h = np.diff(times)[:, None]
    rise = (p[1:] - p[:-1]) / h - v[:-1] - a[:-1] * h / 2
    faster, harder = v[1:] - v[:-1] - a[:-1] * h, (a[1:] - a[:-1]) * h
    powers = [
        (6 * rise - 3 * faster + harder / 2) / h**4,
        (7 * faster - 15 * rise - harder) / h**3,
        (10 * rise - 4 * faster + harder / 2) / h**2,
    ]
    return PPoly(np.array([*powers, a[:-1] / 2, v[:-1], p[:-1]]), times)
