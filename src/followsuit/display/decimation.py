"""Fewer points with the same look: each slice of time keeps its lowest and its highest sample.

Taking every k-th sample instead would hide spikes, and could turn chattering into a smooth line.
"""

import numpy as np

from followsuit.parameters import Array, Indices


def _slices(samples: int, count: int) -> Indices:
    """(slice, sample): consecutive indices. The last index is repeated to fill the last slice."""
    size = -(-samples // count)
    return np.minimum(np.arange(-(-samples // size) * size), samples - 1).reshape(-1, size)


def extremes(values: Array, slices: int) -> Indices:
    """The samples of one line to draw, in order: both ends, and at most two for each slice."""
    if len(values) <= 2 * slices:
        return np.arange(len(values))
    index = _slices(len(values), slices)
    cut, rows = values[index], np.arange(len(index))
    kept = [[0, len(values) - 1], index[rows, cut.argmin(axis=1)], index[rows, cut.argmax(axis=1)]]
    return np.unique(np.concatenate(kept))


def hull(time: Array, low: Array, high: Array, slices: int) -> tuple[Array, Array, Array]:
    """A band of at most `slices` points, between its own ends, that reaches every peak of the given one."""
    if len(time) <= slices:
        return time, low, high
    index = _slices(len(time), slices - 2)
    return (
        np.r_[time[0], time[index].mean(axis=1), time[-1]],
        np.r_[low[0], low[index].min(axis=1), low[-1]],
        np.r_[high[0], high[index].max(axis=1), high[-1]],
    )
