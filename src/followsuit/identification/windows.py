"""Turns raw samples into equations that need no measured velocity or acceleration.

In each window of time, a polynomial is fitted to the angles, and both sides of τ = Y θ are averaged under
a smooth bump w. By parts ∫ w q'' = ∫ w'' q, so noise in the angles is never differentiated, and motion
that is too fast for the polynomial hardly changes the average.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from followsuit.identification.terms import Terms
from followsuit.parameters import Array
from followsuit.plants.residual import Residual

DEGREE = 6
SHORTEST = 0.1
"""The default window (s), if it holds SAMPLES."""
SAMPLES = 12
POINTS, _GAUSS = legendre.leggauss(8)
BUMP = _GAUSS * (1 - POINTS**2) ** 3 * (35 / 32)
"""Weights at POINTS, which sum to 1."""
_AT = np.array([legendre.legval(POINTS, legendre.legder(np.eye(DEGREE + 1), k)).T for k in range(3)])
"""(derivative, point, coefficient)"""
_WORST_CONDITION = 1e3


class Window(NamedTuple):
    """Coefficients run along the last axis."""

    middle: float
    angles: Array
    torques: Array
    scatter: Array
    """(joint,): the standard deviation of the angles about their polynomial."""
    gain: Array
    """The covariance of the coefficients is gain gainᵀ scatter²."""


@dataclass(frozen=True, eq=False)
class Rows:
    """One equation for each window and joint. Every array starts with those two axes, or the first."""

    time: Array
    A: Array
    """Columns: Y, the torque's rate (whose parameter is its delay), then the network's nodes."""
    torque: Array
    noise: Array
    """One random draw of what the angles' noise does to Y."""
    usable: np.ndarray
    """Whether the joint slid one way throughout. Friction at rest can take any value."""
    motion: Array
    """The mean q, q' and q''."""
    doubt: Array
    """The standard deviation of that q''."""

    def __getitem__(self, chosen: np.ndarray) -> "Rows":
        return Rows(*(value[chosen] for value in vars(self).values()))


def default_length(spacing: float) -> float:
    return max(SHORTEST, SAMPLES * spacing)


def fit_window(middle: float, length: float, time: Array, angles: Array, torques: Array) -> Window | None:
    """Signals are (sample, joint). None if the samples leave too much of the window empty."""
    if len(time) < DEGREE + 3:
        return None
    x = (time - middle) * (2 / length)
    share = np.diff(np.concatenate([[-1], (x[1:] + x[:-1]) / 2, [1]]))
    V = legendre.legvander(x, DEGREE)
    sizes, axes = np.linalg.eigh(V.T * share @ V)
    if sizes[0] * _WORST_CONDITION < sizes[-1]:
        return None
    solver = axes / sizes @ axes.T @ (V.T * share)
    fitted = solver @ (angles - angles[0])
    scatter = np.linalg.norm(V @ fitted + angles[0] - angles, axis=0) / np.sqrt(len(x) - DEGREE - 1)
    fitted[0] += angles[0]
    return Window(middle, fitted.T, (solver @ torques).T, scatter, np.linalg.cholesky(solver @ solver.T))


def cut(length: float, time: Array, angles: Array, torques: Array) -> list[Window]:
    """Every window of a log. They overlap by half, and the first starts with the log."""
    slots = np.unique((time - time[0]) // (length / 2))
    starts = time[0] + slots * (length / 2)
    starts = starts[starts + length <= time[-1]]
    spans = map(slice, np.searchsorted(time, starts), np.searchsorted(time, starts + length))
    windows = (
        fit_window(start + length / 2, length, time[span], angles[span], torques[span])
        for start, span in zip(starts, spans, strict=True)
    )
    return [window for window in windows if window]


class Motion:
    """The windows' polynomials at POINTS."""

    def __init__(self, windows: Sequence[Window], length: float) -> None:
        self.time, self.angles, self.torques, self.scatter, self.gain = map(
            np.array, zip(*windows, strict=True)
        )
        self.at = _AT * (2 / length) ** np.arange(3)[:, None, None]
        self.values = self._evaluate(self.angles)
        """q, q' and q'', each (joint, window, point)."""
        self.mean = (self.values @ BUMP).T
        """(window, joint, derivative)"""
        self.doubt = self.scatter * np.linalg.norm(BUMP @ self.at[2] @ self.gain, axis=1)[:, None]
        inner = self.values[1, :, :, 1:-1].swapaxes(0, 1)
        blur = self.scatter[..., None] * np.linalg.norm(self.at[1, 1:-1] @ self.gain, axis=2)[:, None]
        least = np.maximum(2 * blur, 1e-6 + 0.02 * np.abs(inner).max(axis=2, keepdims=True))
        self.usable = (inner > least).all(axis=2) | (inner < -least).all(axis=2)

    def _evaluate(self, coefficients: Array) -> Array:
        return coefficients.swapaxes(0, 1) @ self.at.mT[:, None]

    def rows(self, terms: Terms, network: Residual | None, rng: np.random.Generator) -> Rows:
        q, v, a = self.values
        draw = self.scatter[..., None] * rng.normal(size=self.angles.shape) @ self.gain.mT
        dq, dv, da = self._evaluate(draw)
        Y = terms.regressor(q, v, a, BUMP)
        noise = terms.regressor(q + dq, v + dv, a + da, BUMP) - Y
        torque, rate = (self.torques @ (BUMP @ self.at[k]) for k in range(2))
        nodes = network.nodes(np.concatenate([q, v])) @ BUMP if network else np.zeros((0, len(Y)))
        A = np.concatenate([Y, rate[..., None], np.repeat(nodes.T[:, None], terms.joints, axis=1)], axis=2)
        return Rows(self.time, A, torque, noise, self.usable, self.mean, self.doubt)
