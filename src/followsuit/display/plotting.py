"""Draws with Matplotlib, in our style. That is applied while a figure is drawn, never globally."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from followsuit.display import style
from followsuit.display.chart import Area, Axis, Cells, Chart, Dots, Line, Mark, Words, legend
from followsuit.display.text import for_matplotlib, power


def settings(width: float = style.WIDTH) -> dict[Any, Any]:
    """Matplotlib's `rcParams` for a figure so many inches wide. One for a paper has a caption's type size."""
    font = style.FONT if width >= style.WIDTH else 8.0
    return {
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "font.family": "sans-serif",
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": font,
        "text.color": style.INK,
        "text.usetex": False,
        "axes.prop_cycle": cycler(color=style.COLOURS),
        "axes.edgecolor": style.EDGE,
        "axes.labelcolor": style.MUTED,
        "axes.titlelocation": "left",
        "axes.titlesize": font + 0.5,
        "axes.titleweight": "bold",
        "axes.titley": 1.0,  # a fixed place spares Matplotlib a search
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.formatter.limits": (-4, 5),
        "axes.formatter.useoffset": False,
        "grid.color": style.RULE,
        "grid.linewidth": 0.6,
        "xtick.color": style.MUTED,
        "ytick.color": style.MUTED,
        "xtick.major.size": 0,
        "ytick.major.size": 0,
        "lines.linewidth": 1.1,
        "legend.frameon": False,
        "legend.handlelength": 1.5,
        "legend.columnspacing": 1.2,
        "svg.fonttype": "none",
        "svg.hashsalt": "followsuit",
        "pdf.fonttype": 42,
    }


def plot(chart: Chart, ax: Axes | None) -> Axes:
    """On the user's axes as they are, or on new ones in our style that pyplot knows."""
    fresh = ax is None
    with matplotlib.rc_context(settings() if fresh else {}):
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(7, 3.6), layout="constrained")[1]
        draw(chart, ax)
        # The user's own are named too. `get_legend_handles_labels` would drop a name like "_mine".
        artists = (*ax.lines, *ax.collections, *ax.patches)
        if named := [a for a in artists if not str(a.get_label() or "_child").startswith(("_child", "_nol"))]:
            named = [next(same) for _, same in groupby(named, Artist.get_label)]  # as of the agents' targets
            beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if fresh else {}
            labels, columns = [str(a.get_label()) for a in named], 1 + len(named) // (16 if fresh else 6)
            ax.legend(named, labels, fontsize="small", ncols=columns, **beside)
    return ax


def draw_grid(charts: Sequence[Chart], figure: Figure) -> None:
    """Side by side, under one legend."""
    drawn: dict[Mark, Artist] = {}
    width = figure.get_figwidth()
    places = figure.add_gridspec(*style.shape(len(charts), width))
    for k, chart in enumerate(charts):
        ax = figure.add_subplot(places[k])
        # A multiplier such as 1e-14 stands over the tick labels, clear of the title.
        ax.yaxis.get_offset_text().set(x=-0.015, horizontalalignment="right")
        drawn |= draw(chart, ax)
        below = charts[k + places.ncols :: places.ncols]
        if below and below[0].x == chart.x:  # One label serves a column.
            ax.set_xlabel("")
    if marks := legend(charts):
        labels = [for_matplotlib(mark.label, 40) for mark in marks]
        columns = max(1, min(len(marks), int(15 * width / (max(map(len, labels)) + 5))))
        handles = [drawn[mark] for mark in marks]
        shown = figure.legend(handles, labels, loc="outside upper right", ncols=columns, borderaxespad=0.2)
        for line in shown.get_lines():
            line.set_linewidth(1.8)


def draw(chart: Chart, ax: Axes) -> dict[Mark, Artist]:
    slices, scale = style.slices(2 * ax.bbox.width / ax.figure.dpi), 1.0
    if chart.bare and chart.x.limits and chart.y.limits:  # its dots and words grow and shrink with it
        scale = min(
            72 * np.array(ax.bbox.size) / ax.figure.dpi / np.ptp([chart.x.limits, chart.y.limits], axis=1)
        )
    drawn = {mark: _mark(mark, slices, scale, ax) for mark in chart.marks}
    for span in chart.spans:
        if span.start == span.end:
            ax.axvline(span.start, color=span.colour, linestyle=(0, (3, 2)))
        else:
            ax.axvspan(span.start, span.end, color=span.colour, zorder=0, linewidth=0)
    for name, axis in (("x", chart.x), ("y", chart.y)):
        _axis(axis, ax, name)
    ax.set_title(for_matplotlib(chart.title, 44))
    if chart.bare:
        ax.set_axis_off()
    if chart.bare or chart.equal:
        ax.set_aspect("equal", "box" if chart.bare else "datalim")
    return drawn


def _mark(mark: Mark, slices: int, scale: float, ax: Axes) -> Artist:
    x, y = mark.points(slices)
    look: dict[str, Any] = {
        "color": mark.colour,
        "alpha": mark.alpha,
        "label": for_matplotlib(mark.label, 40),
    }
    match mark:
        case Line():
            dashes = (0, (3, 2)) if mark.dashed else "-"
            return ax.plot(x, y, marker="." * (len(x) == 1), lw=mark.width, linestyle=dashes, **look)[0]
        case Dots():
            return ax.plot(x, y, "o", markersize=scale * mark.size, markeredgewidth=0, **look)[0]
        case Area():
            return ax.fill(x, y, linewidth=0, **look)[0]
        case Cells():
            return _heat_map(mark, ax)
    assert isinstance(mark, Words)
    look["size"] = scale * mark.size
    return ax.text(x[0], y[0], for_matplotlib(mark.text), ha="center", va="center_baseline", **look)


def _heat_map(mark: Cells, ax: Axes) -> Artist:
    values = np.ma.masked_invalid(mark.values.reshape(np.shape(mark.x)))
    colours = ListedColormap(list(mark.palette)).with_extremes(bad=style.EDGE)
    look: dict[str, Any] = {
        "norm": "log" if mark.log else None,
        "vmin": mark.limits[0],
        "vmax": mark.limits[1],
    }
    mesh = ax.pcolormesh(mark.x, mark.y, values, cmap=colours, shading="nearest", rasterized=True, **look)
    bar = ax.figure.colorbar(mesh, ax=ax)
    bar.outline.set_visible(False)
    if mark.log:
        logarithmic(bar.ax)
    return mesh


def _axis(axis: Axis, ax: Axes, name: str) -> None:
    ticks = ax.xaxis if name == "x" else ax.yaxis
    ax.set(**{f"{name}margin": axis.margin})
    if axis.label:
        ticks.set_label_text(for_matplotlib(axis.label))
    if axis.log:
        logarithmic(ax, name)
    elif axis.ticks is not None:
        ticks.set_ticks([place for place, _ in axis.ticks], [for_matplotlib(t, 14) for _, t in axis.ticks])
    elif ticks.get_scale() == "linear":
        ticks.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=1))
    if axis.limits:
        ax.set(**{f"{name}lim": axis.limits})


def logarithmic(ax: Axes, name: str = "y") -> None:
    """A log scale with plain labels: the default ones would load Matplotlib's slow typesetter."""
    ax.set(**{f"{name}scale": "log"})
    ticks = ax.xaxis if name == "x" else ax.yaxis
    low, high = sorted(ticks.get_view_interval())
    ticks.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=8))
    ticks.set_major_formatter(FuncFormatter(lambda value, _: power(value)))
    ticks.set_minor_locator(NullLocator())
