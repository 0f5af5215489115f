"""Signals against time: a line each for a few, and an envelope for many."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from followsuit.display import style
from followsuit.display.decimation import extremes, hull
from followsuit.parameters import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = len(style.COLOURS)
SLICES_PER_INCH = 90


def line(ax: "Axes", time: Array, values: Array, **look: Any) -> None:
    """One line, with as many points as the axes can show."""
    kept = extremes(values, _slices(ax))
    ax.plot(time[kept], values[kept], marker="." if len(kept) == 1 else "", **look)


def envelope(ax: "Axes", time: Array, values: Array, *, colour: str = style.COLOURS[0], of: str = "") -> None:
    """The range, the middle 80% and the median of `values`, which is (member, time)."""
    ranked = np.array(values.T, order="C")
    ranked.sort(axis=1)
    last = len(values) - 1
    for share, alpha, label in ((0.0, 0.16, f"all {len(values):,} {of}".strip()), (0.1, 0.3, "middle 80%")):
        rank = round(share * last)
        band = hull(time, ranked[:, rank], ranked[:, last - rank], _slices(ax))
        ax.fill_between(*band, color=colour, alpha=alpha, linewidth=0, label=label)
    line(ax, time, (ranked[:, last // 2] + ranked[:, (last + 1) // 2]) / 2, color=colour, label="median")


def traces(ax: "Axes", time: Array, values: Array, *, numbers: Sequence[int] = (), of: str = "agent") -> None:
    """`values` is (member, time). Members are numbered from 1 unless `numbers` says otherwise."""
    if len(values) > MOST_LINES:
        envelope(ax, time, values, of=f"{of}s")
    else:
        for k, (number, row) in enumerate(zip(numbers or range(1, len(values) + 1), values, strict=True)):
            line(ax, time, row, color=style.colour(k), label=f"{of} {number}")
    time_axis(ax)


def time_axis(ax: "Axes") -> None:
    ax.margins(x=0)
    ax.set_xlabel(style.TIME)
    ax.locator_params(nbins=6)


def positive(values: Array) -> Array:
    """Magnitudes for a log scale: what is zero, or only rounding error, lies on a floor."""
    return np.maximum(values, 1e-12 * (values.max(initial=0.0) or 1.0))


def _slices(ax: "Axes") -> int:
    return max(50, round(SLICES_PER_INCH * ax.bbox.width / ax.figure.dpi))
