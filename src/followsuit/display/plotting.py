"""Draws with Matplotlib, in our style. That is applied while a figure is drawn, never globally."""

from collections.abc import Sequence
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from followsuit.display import style
from followsuit.display.chart import Area, Axis, Chart, Dots, Line, Mark, Words, legend
from followsuit.display.text import for_matplotlib, power


def settings() -> dict[Any, Any]:
    """Matplotlib's `rcParams` for our figures."""
    return {
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "font.family": "sans-serif",
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": style.FONT,
        "text.color": style.INK,
        "text.usetex": False,
        "axes.prop_cycle": cycler(color=style.COLOURS),
        "axes.edgecolor": style.EDGE,
        "axes.labelcolor": style.MUTED,
        "axes.titlelocation": "left",
        "axes.titlesize": 9.5,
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
    with matplotlib.rc_context(settings() if ax is None else {}):
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(7, 3.6), layout="constrained")[1]
        draw(chart, ax)
        # The user's own are named too. `get_legend_handles_labels` would drop a name like "_mine".
        artists = (*ax.lines, *ax.collections, *ax.patches)
        if named := [a for a in artists if not str(a.get_label() or "_child").startswith(("_child", "_nol"))]:
            ax.legend(named, [str(a.get_label()) for a in named], fontsize="small", ncols=1 + len(named) // 6)
    return ax


def draw_grid(charts: Sequence[Chart], figure: Figure) -> None:
    """Side by side, under one legend."""
    drawn: dict[Mark, Artist] = {}
    for chart, ax in zip(charts, panels(figure, len(charts)), strict=True):
        drawn |= draw(chart, ax)
    if marks := legend(charts):
        labels = [for_matplotlib(mark.label, 40) for mark in marks]
        columns = max(1, min(len(marks), int(150 / (sum(map(len, labels)) / len(labels) + 6))))
        handles = [drawn[mark] for mark in marks]
        shown = figure.legend(handles, labels, loc="upper right", ncols=columns, borderaxespad=0.2)
        for line in shown.get_lines():
            line.set_linewidth(1.8)


def panels(figure: Figure, count: int) -> list[Axes]:
    """A grid of axes. Fixed margins draw three times as fast as automatic ones."""
    figure.set_layout_engine(None)  # With the engine "none", the figure would still be drawn twice.
    size = figure.get_size_inches()
    grid = [figure.add_axes(tuple(box / size[[0, 1, 0, 1]])) for box in style.boxes(count, *size)]
    for ax in grid:  # A multiplier such as 1e-14 stands over the tick labels, clear of the title.
        ax.yaxis.get_offset_text().set(x=-0.015, horizontalalignment="right")
    return grid


def draw(chart: Chart, ax: Axes) -> dict[Mark, Artist]:
    slices = style.slices(ax.bbox.width / ax.figure.dpi)
    drawn = {mark: _mark(mark, slices, ax) for mark in chart.marks}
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
    return drawn


def _mark(mark: Mark, slices: int, ax: Axes) -> Artist:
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
            return ax.plot(x, y, "o", markersize=mark.size, markeredgewidth=0, **look)[0]
        case Area():
            return ax.fill(x, y, linewidth=0, **look)[0]
    assert isinstance(mark, Words)
    return ax.text(
        x[0], y[0], for_matplotlib(mark.text), ha="center", va="center_baseline", size=mark.size, **look
    )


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
