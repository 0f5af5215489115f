"""The look that every figure shares. It is applied while a figure is drawn, never globally."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from followsuit.display.text import printable
from followsuit.parameters import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, RULE, ALERT = "#1c2430", "#5b6675", "#e3e7ed", "#c8371f"
COLOURS = (
    *("#2a6fdb", "#e8820c", "#17996b", "#d23f6c", "#7d55c7"),
    *("#14a3b8", "#9a6a3a", "#a3a21a", "#e07bc8", "#6b7a8f"),
)
TIME = "time (s)"
WIDTH = 10.0
"""Of a figure, in inches."""
ROW = 2.3
"""The height of a row of panels, in inches."""
LEGEND = 0.3
"""The room above the panels for a legend, in inches."""


def settings() -> dict[Any, Any]:
    """Matplotlib's `rcParams` for our figures."""
    from cycler import cycler

    return {
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "font.family": "sans-serif",
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": 9,
        "text.color": INK,
        "text.usetex": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.edgecolor": "#aab2be",
        "axes.labelcolor": MUTED,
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
        "grid.color": RULE,
        "grid.linewidth": 0.6,
        "xtick.color": MUTED,
        "ytick.color": MUTED,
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


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def literal(text: str, longest: int = 60) -> str:
    """A user's text as a label: never read as mathematics, and short enough to fit."""
    text = printable(text)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def shape(count: int) -> tuple[int, int]:
    """The rows and columns of a grid with `count` panels."""
    columns = 1 if count == 1 else 2 if count in (2, 4) else 3
    return -(-count // columns), columns


def height(count: int) -> float:
    """The height in inches of a figure with `count` panels."""
    return shape(count)[0] * ROW + LEGEND + (0.4 if count == 1 else 0)


def by_hand(figure: "Figure") -> None:
    """Turns automatic layout off. The engine "none" would too, but the figure would still be drawn twice."""
    figure.set_layout_engine(None)


def fix_labels(figure: "Figure") -> None:
    """Puts the labels of panels in their usual places, which spares Matplotlib measuring every tick."""
    from matplotlib.transforms import offset_copy

    for ax in figure.axes if figure.get_layout_engine() is None else ():
        if ax.get_xlabel() in ("", TIME):
            ax.xaxis.set_label_coords(0.5, 0, offset_copy(ax.transAxes, figure, y=-16.5, units="points"))
        if not ax.get_ylabel():
            ax.yaxis.set_label_coords(0, 0.5)


def panels(figure: "Figure", count: int) -> "list[Axes]":
    """A grid of axes with room for titles and a legend. Fixed margins draw three times as fast."""
    by_hand(figure)
    (rows, columns), (across, down) = shape(count), figure.get_size_inches()
    width, pitch = across / columns, (down - LEGEND) / rows
    boxes = [(k % columns * width + 0.7, (rows - 1 - k // columns) * pitch + 0.48) for k in range(count)]
    grid = [
        figure.add_axes((left / across, bottom / down, (width - 0.85) / across, (pitch - 0.78) / down))
        for left, bottom in boxes
    ]
    for ax in grid:  # A multiplier such as 1e-14 stands over the tick labels, clear of the title.
        ax.yaxis.get_offset_text().set(x=-0.015, horizontalalignment="right")
    return grid


@contextmanager
def axes(ax: "Axes | None") -> Iterator["Axes"]:
    """The user's axes as they are, or new ones in our style that pyplot knows. A legend is added after."""
    import matplotlib

    with matplotlib.rc_context(settings() if ax is None else {}):
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(7, 3.6), layout="constrained")[1]
        yield ax
        if (entries := _entries(ax))[0]:
            ax.legend(*entries, fontsize="small", ncols=1 + len(entries[0]) // 6)


def legend(figure: "Figure", ax: "Axes") -> None:
    """One row above the panels, naming what is drawn on `ax`."""
    named, labels = _entries(ax)
    if named:
        columns = max(1, min(len(named), int(150 / (sum(map(len, labels)) / len(labels) + 6))))
        shown = figure.legend(named, labels, loc="upper right", ncols=columns, borderaxespad=0.2)
        for line in shown.get_lines():
            line.set_linewidth(1.8)


def _entries(ax: "Axes") -> tuple[list[Any], list[str]]:
    # `get_legend_handles_labels` would drop a user's name that starts with an underscore.
    named = [
        artist
        for artist in (*ax.lines, *ax.collections, *ax.patches)
        if artist.get_label() and not str(artist.get_label()).startswith(("_child", "_nolegend"))
    ]
    return named, [str(artist.get_label()) for artist in named]


def spans_decades(values: Array) -> bool:
    """Whether a log scale would suit these values."""
    shown = values[np.isfinite(values)]
    return len(shown) > 0 and bool(0 < 20 * shown.min() < shown.max())


def logarithmic(ax: "Axes", axis: str = "y") -> None:
    """A log scale with plain labels: the default ones would load Matplotlib's slow typesetter."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

    ax.set(**{f"{axis}scale": "log"})
    ticks = ax.yaxis if axis == "y" else ax.xaxis
    low, high = sorted(ticks.get_view_interval())
    ticks.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=8))
    ticks.set_major_formatter(FuncFormatter(_power))
    ticks.set_minor_locator(NullLocator())


def _power(value: float, position: int) -> str:
    return f"{value:g}" if 0.005 < value < 9000 else "{}e{}".format(*map(int, f"{value:.0e}".split("e")))
