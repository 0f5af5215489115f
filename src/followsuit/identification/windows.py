"""Turns raw samples into equations that need no measured derivative.

In each window of time, polynomials are fitted to the signals, and both sides of an equation are averaged
under a smooth bump w. By parts ∫ w x' = -∫ w' x, so noise is never differentiated, and motion that is too
fast for the polynomial hardly changes the average.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from followsuit.parameters import Array

DEGREE = 6
SHORTEST = 0.1
"""An arm's default window (s), if it holds SAMPLES."""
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
    states: Array
    inputs: Array
    scatter: Array
    """(state,): the standard deviation of the states about their polynomial."""
    gain: Array
    """The covariance of the coefficients is gain gainᵀ scatter²."""


def default_length(spacing: float) -> float:
    return max(SHORTEST, SAMPLES * spacing)


def fit_window(middle: float, length: float, time: Array, states: Array, inputs: Array) -> Window | None:
    """Signals are (sample, signal). None if the samples leave too much of the window empty."""
    if len(time) < DEGREE + 3:
        return None
    x = (time - middle) * (2 / length)
    share = np.diff(np.concatenate([[-1], (x[1:] + x[:-1]) / 2, [1]]))
    V = legendre.legvander(x, DEGREE)
    sizes, axes = np.linalg.eigh(V.T * share @ V)
    if sizes[0] * _WORST_CONDITION < sizes[-1]:
        return None
    solver = axes / sizes @ axes.T @ (V.T * share)
    fitted = solver @ (states - states[0])
    scatter = np.linalg.norm(V @ fitted + states[0] - states, axis=0) / np.sqrt(len(x) - DEGREE - 1)
    fitted[0] += states[0]
    return Window(middle, fitted.T, (solver @ inputs).T, scatter, np.linalg.cholesky(solver @ solver.T))


def cut(length: float, time: Array, states: Array, inputs: Array, most: float = np.inf) -> list[Window]:
    """A log's windows, which overlap by half. Of more than `most`, some are taken at even steps."""
    slots = np.unique((time - time[0]) // (length / 2))
    starts = time[0] + slots * (length / 2)
    starts = starts[starts + length <= time[-1]]
    starts = starts[:: 1 + int(len(starts) / most)]
    spans = map(slice, np.searchsorted(time, starts), np.searchsorted(time, starts + length))
    windows = (
        fit_window(start + length / 2, length, time[span], states[span], inputs[span])
        for start, span in zip(starts, spans, strict=True)
    )
    return [window for window in windows if window]


class WindowMotion:
    """The windows' polynomials at POINTS, for equations in the states' derivative of this `order`."""

    def __init__(self, windows: Sequence[Window], length: float, order: int) -> None:
        self.time, self.states, self.inputs, self.scatter, self.gain = map(
            np.array, zip(*windows, strict=True)
        )
        self.at = _AT * (2 / length) ** np.arange(3)[:, None, None]
        self.values = self.evaluate(self.states)
        self.mean = (self.values @ BUMP).T
        """(window, state, derivative)"""
        self.rate = self.mean[..., order]
        self.doubt = self.scatter * np.linalg.norm(BUMP @ self.at[order] @ self.gain, axis=1)[:, None]
        """The standard deviation of `rate`."""

    def evaluate(self, coefficients: Array) -> Array:
        """Polynomials and their first two derivatives, each (signal, window, point)."""
        return coefficients.swapaxes(0, 1) @ self.at.mT[:, None]

    def smooth(self) -> np.ndarray:
        """Which windows are free of jumps. A jump in one state spoils the equations of all."""
        typical = 1.5 * np.quantile(np.abs(self.rate), 0.75, axis=0)
        most = np.maximum(10 * np.quantile(self.doubt, 0.75, axis=0), 0.05 * typical.max())
        return ~(self.doubt > most).any(axis=1)

    def blur(self, moving: np.ndarray | slice = slice(None)) -> float:
        """The noise in `rate` as a share of it, for the median of the `moving` states."""
        noise, size = np.median(self.doubt, axis=0), np.sqrt(np.mean(self.rate**2, axis=0))
        shares = (noise / np.maximum(size, 1e-9))[moving]
        return float(np.median(shares)) if len(shares) else 1.0
