"""A chart as plain data. `plotting.py` draws it with Matplotlib, and `report/charts.py` for a page.

All its text is plain, never markup. Sizes are in points.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from followsuit.display import style
from followsuit.display.decimation import extremes, hull
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class Mark:
    """Points, with a gap wherever one is not finite. A `label` puts the mark in the legend."""

    x: ArrayLike
    y: ArrayLike
    colour: str = style.COLOURS[0]
    label: str = ""
    alpha: float = 1.0
    group: str = field(default="", kw_only=True)
    """The label of another mark. A page hides this one with that one, as a target with its agent."""

    def points(self, slices: int) -> tuple[Array, Array]:
        """What to draw on a chart that can show so many slices across."""
        return np.ravel(self.x).astype(float), np.ravel(self.y).astype(float)


@dataclass(frozen=True, eq=False)
class Line(Mark):
    width: float = 1.1
    dashed: bool = False

    def points(self, slices: int) -> tuple[Array, Array]:
        x, y = super().points(slices)
        kept = extremes(y, slices)
        if len(kept) < len(x) and (x[1:] < x[:-1]).any():  # a path, which turns in x too
            kept = np.union1d(kept, extremes(x, slices))
        return x[kept], y[kept]


@dataclass(frozen=True, eq=False)
class Dots(Mark):
    size: float = 3.0


@dataclass(frozen=True, eq=False)
class Area(Mark):
    """The inside of an outline."""


@dataclass(frozen=True, eq=False)
class Band(Area):
    """Between the two rows of `y`."""

    def points(self, slices: int) -> tuple[Array, Array]:
        x, (low, high) = np.asarray(self.x, dtype=float), np.asarray(self.y, dtype=float)
        known = np.isfinite(low) & np.isfinite(high)
        x, low, high = hull(x[known], low[known], high[known], slices)
        return np.r_[x, x[::-1]], np.r_[low, high[::-1]]


@dataclass(frozen=True, eq=False)
class Words(Mark):
    """A text, centred on one point."""

    text: str = ""
    size: float = style.FONT


@dataclass(frozen=True, eq=False, kw_only=True)
class Cells(Mark):
    """A heat map: a rectangle of `size` about each point, coloured by its value. See `cells`."""

    values: Array
    size: tuple[float, float]
    limits: tuple[float, float]
    """The values at the two ends of the palette."""
    log: bool
    palette: Sequence[str] = style.SHADES


@dataclass(frozen=True)
class Span:
    """Shades the whole height from `start` to `end`. Where they are equal, it is a dashed line."""

    start: float
    end: float
    colour: str = style.WASH


@dataclass(frozen=True)
class Axis:
    label: str = ""
    log: bool = False
    whole: bool = False
    """Whether ticks fall on whole numbers only."""
    margin: float = 0.05
    limits: tuple[float, float] | None = None
    ticks: Sequence[tuple[float, str]] | None = None


TIME = Axis("time (s)", margin=0)


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    marks: Sequence[Mark]
    x: Axis = TIME
    y: Axis = Axis()
    spans: Sequence[Span] = ()
    bare: bool = False
    """Whether it is a drawing without axes. Its units are then points, and its limits are even about zero."""
    equal: bool = False
    """Whether both axes have the same scale, as on a map."""


Panel: TypeAlias = Callable[[], Chart]
"""Makes its chart only if that is drawn."""


def bars(edges: ArrayLike, heights: ArrayLike) -> Area:
    """A histogram's outline."""
    return Area(np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0], alpha=0.75)


def cells(x: Array, y: Array, values: Array, limits: tuple[float, float] | None = None) -> Cells:
    """`values` runs row by row over evenly spaced points. Those that are not finite are drawn in grey."""
    shown, log = values[np.isfinite(values)], limits is None and spans_decades(values)
    low, high = limits or ((shown.min(), shown.max()) if len(shown) else (0.0, 1.0))
    width, height = (float(np.ptp(along) / (len(along) - 1)) if len(along) > 1 else 1.0 for along in (x, y))
    limits = float(low), float(high if high > low else low + (abs(low) or 1))
    across, up = np.meshgrid(x, y)
    return Cells(across, up, values=values.ravel(), size=(width, height), limits=limits, log=log)


def spans_decades(values: Array) -> bool:
    """Whether a log scale would suit these values."""
    shown = values[np.isfinite(values)]
    return len(shown) > 0 and bool(0 < shown.min() < shown.max() / 20)


def legend(charts: Sequence[Chart]) -> list[Mark]:
    """The first mark with each label."""
    named: dict[str, Mark] = {}
    for mark in (mark for chart in charts for mark in chart.marks if mark.label):
        named.setdefault(mark.label, mark)
    return list(named.values())
