"""The figures of a sweep: an envelope, histograms, the effect of each key, and heat maps."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from followsuit.display import style
from followsuit.display.picture import Picture
from followsuit.display.text import number
from followsuit.display.traces import envelope, line, positive
from followsuit.parameters import Array, Indices
from followsuit.results import metrics
from followsuit.results.pictures import Panel, error_axes, grid
from followsuit.studies.outcome import CURVE_POINTS
from followsuit.studies.plan import SEED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from followsuit.studies.runs import Sweep

MOST_FACTORS, MOST_TICKS = 6, 10


class Factor(NamedTuple):
    """Something varied, cut into levels: the values of an axis, or equal shares of a distribution."""

    name: str
    labels: list[str]
    levels: Indices
    """Of each run."""


def factors(runs: "Sweep") -> list[Factor]:
    plan, found = runs.plan, []
    _, *places = np.unravel_index(np.arange(len(runs)) % plan.points, plan.shape)
    for (key, axis), levels in zip(plan.grid.items(), places, strict=True):
        if len(axis) > 1 and key != SEED:
            found.append(Factor(key, [number(v) if type(v) is float else str(v) for v in axis], levels))
    bins = int(np.clip(np.sqrt(plan.repeats / 4), 2, 12))
    for name, values in runs.varied().items():
        if name.partition("[")[0] in plan.random or name in plan.random:
            levels = np.searchsorted(np.quantile(values, np.arange(1, bins) / bins), values)
            centres = np.quantile(values, (np.arange(bins) + 0.5) / bins)
            found.append(Factor(name, list(map(number, centres)), levels))
    return found[:MOST_FACTORS]


def by_level(values: Array, levels: Indices, count: int, shares: tuple[float, ...]) -> Array:
    """(share, level): quantiles of the values at each level, NaN where there are none."""
    ranked = np.append(values[np.lexsort((values, levels))], np.nan)
    sizes = np.bincount(levels, minlength=count)
    ranks = np.cumsum(sizes) - sizes + np.maximum(np.ceil(np.outer(shares, sizes)).astype(int) - 1, 0)
    return ranked[np.where(sizes > 0, ranks, -1)]


def errors(runs: "Sweep") -> Picture:
    caption = f"The RMS tracking error over all agents, in the first {len(runs.curves):,} runs."
    return grid("error-envelope", caption, {"errors": partial(_errors, runs)})


def _errors(runs: "Sweep", ax: "Axes") -> None:
    if whole := _whole_curves(runs):
        envelope(ax, *whole, of="that ran to the end")
    for k, run in enumerate([run for run in sorted(runs.curves) if runs.diverged[run]][:10]):
        time, error = runs.curves[run]
        line(ax, time, positive(error), color=style.ALERT, linewidth=0.7, label="" if k else "diverged")
    error_axes(ax, runs.angular)


def error_bands(sweeps: Mapping[str, "Sweep"], ax: "Axes") -> None:
    """The median and the range of each sweep's error curves."""
    for k, (name, runs) in enumerate(sweeps.items()):
        if whole := _whole_curves(runs):
            time, errors = whole
            ax.fill_between(
                time, errors.min(axis=0), errors.max(axis=0), color=style.colour(k), alpha=0.2, lw=0
            )
            line(ax, time, np.median(errors, axis=0), color=style.colour(k), label=style.literal(name))
    error_axes(ax, runs.angular)


def _whole_curves(runs: "Sweep") -> tuple[Array, Array] | None:
    """Those of the runs that did not diverge, on common times."""
    whole = [curve for run, curve in runs.curves.items() if not runs.diverged[run]]
    if not whole:
        return None
    time = np.linspace(0, min(curve[0][-1] for curve in whole), CURVE_POINTS)
    return time, positive(np.array([np.interp(time, *curve) for curve in whole]))


def histogram(runs: "Sweep", metric: str, ax: "Axes") -> None:
    values = runs.totals(metric)
    shown = values[np.isfinite(values)]
    if len(shown):
        log = style.spans_decades(shown)
        scaled = np.log10(shown) if log else shown
        room = 0 if np.ptp(scaled) > 1e-9 * abs(scaled).max() else 0.05 * abs(scaled).max() or 0.5
        edges = np.linspace(
            scaled.min() - room, scaled.max() + room, int(np.clip(2 * len(shown) ** 0.4, 6, 41))
        )
        ax.stairs(np.histogram(scaled, edges)[0], 10**edges if log else edges, fill=True, alpha=0.75)
        if metric in runs.limits:
            ax.axvline(runs.limits[metric], color=style.ALERT, linestyle=(0, (3, 2)))
        if log:
            style.logarithmic(ax, "x")
    ax.locator_params("y", nbins=4, integer=True)
    left = len(values) - len(shown)
    ax.set(
        title=metrics.title(metric, runs.angular),
        ylabel="runs",
        xlabel=f"{left:,} more are inf" if left else "",
    )


def histograms(runs: "Sweep", metric: str = "rms_error") -> Picture:
    names = list(dict.fromkeys([metric, *runs.limits, *metrics.MAIN]))[:4]
    drawn: dict[str, Panel] = {name: partial(histogram, runs, name) for name in names}
    return grid(
        "histograms", "How the runs spread." + " A dashed line is a limit." * bool(runs.limits), drawn
    )


def effects(runs: "Sweep", metric: str, varied: list[Factor]) -> Picture:
    caption = (
        f"{metrics.title(metric, runs.angular)} against what was varied. A gap is where most runs were inf."
    )
    return grid(
        "effects", caption, {factor.name: partial(_effect, runs, metric, factor) for factor in varied}
    )


def _effect(runs: "Sweep", metric: str, factor: Factor, ax: "Axes") -> None:
    spread = by_level(runs.totals(metric), factor.levels, len(factor.labels), (0.05, 0.5, 0.95))
    low, middle, high = np.ma.masked_invalid(spread)
    places = np.arange(len(middle))
    if len(runs) > len(places):
        ax.fill_between(places, low, high, alpha=0.2, linewidth=0, label="5 to 95%")
    ax.plot(places, middle, marker="o" if len(places) <= 40 else "", markersize=3.5, label="median")
    if style.spans_decades(spread):
        style.logarithmic(ax)
    ax.set_xlim(-0.3, len(places) - 0.7)
    ax.set_xticks(*_ticks(factor, 7))
    ax.set(title=metrics.title(metric, runs.angular), xlabel=style.literal(factor.name))


def heat_maps(runs: "Sweep", metric: str, across: Factor, up: Factor) -> Picture:
    caption = "The median over the runs in each cell. In a grey cell it is inf, or there is no run."
    return Picture("heat-map", caption, partial(_heat_maps, runs, metric, across, up), 4.0)


def _heat_maps(runs: "Sweep", metric: str, across: Factor, up: Factor, figure: "Figure") -> None:
    shape = len(up.labels), len(across.labels)
    cells, count = np.ravel_multi_index((up.levels, across.levels), shape), shape[0] * shape[1]
    second = "peak_input" if metric != "peak_input" else "rms_error"
    maps = [
        (metrics.title(name, runs.angular), by_level(runs.totals(name), cells, count, (0.5,))[0], "viridis")
        for name in (metric, second)
    ]
    if runs.failed.any():
        sizes = np.bincount(cells, minlength=count)
        maps[1] = (
            "Failed (%)",
            100 * np.bincount(cells, runs.failed, count) / np.where(sizes, sizes, np.nan),
            "Reds",
        )
    for ax, (title, values, colours) in zip(figure.subplots(1, 2), maps, strict=True):
        log = style.spans_decades(values)
        look = {"norm": "log" if log else None, "aspect": "auto", "origin": "lower", "interpolation": "none"}
        bar = figure.colorbar(ax.imshow(np.ma.masked_invalid(values.reshape(shape)), colours, **look))
        bar.outline.set_visible(False)
        if log:
            style.logarithmic(bar.ax)
        ax.set(
            title=title, xlabel=style.literal(across.name), ylabel=style.literal(up.name), facecolor="#c3cad5"
        )
        ax.set_xticks(*_ticks(across, 7))
        ax.set_yticks(*_ticks(up, MOST_TICKS))
        ax.grid(False)


def _ticks(factor: Factor, most: int) -> tuple[range, list[str]]:
    places = range(0, len(factor.labels), -(-len(factor.labels) // most))
    return places, [style.literal(factor.labels[place], 14) for place in places]
