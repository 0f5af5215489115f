"""The figures of a sweep: an envelope, histograms, the effect of each key, and heat maps."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Axis, Band, Chart, Dots, Line, Mark, Span, bars, cells, spans_decades
from followsuit.display.picture import Picture, grid
from followsuit.display.text import number
from followsuit.display.traces import envelope, positive
from followsuit.parameters import Array, Indices
from followsuit.phrases import listing
from followsuit.results import metrics
from followsuit.results.pictures import error_chart
from followsuit.studies.running.evaluation import CURVE_POINTS
from followsuit.studies.running.plan import SEED
from followsuit.studies.sweeps.runs import Runs

MOST_FACTORS = 6


class Factor(NamedTuple):
    """Something varied, cut into levels: the values of an axis, or equal shares of a distribution."""

    name: str
    labels: list[str]
    levels: Indices
    """Of each run."""


def factors(runs: Runs) -> list[Factor]:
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


def errors(runs: Runs) -> Picture:
    caption = f"The RMS tracking error over all agents, in the first {len(runs.curves):,} runs."
    return grid("error-envelope", caption, [partial(_errors, runs)])


def _errors(runs: Runs) -> Chart:
    marks = envelope(*whole, "that ran to the end") if (whole := _whole_curves(runs)) else []
    for run in [run for run in sorted(runs.curves) if runs.diverged[run]][:10]:
        time, error = runs.curves[run]
        marks.append(Line(time, positive(error), style.ALERT, "diverged", width=0.7))
    return error_chart(marks, runs.units)


def error_bands(sweeps: Mapping[str, Runs]) -> Chart:
    """The median and the range of each sweep's error curves."""
    marks: list[Mark] = []
    for k, (name, runs) in enumerate(sweeps.items()):
        if whole := _whole_curves(runs):
            time, errors = whole
            marks.append(
                Band(time, [errors.min(axis=0), errors.max(axis=0)], style.colour(k), alpha=0.2, group=name)
            )
            marks.append(Line(time, np.median(errors, axis=0), style.colour(k), name))
    return error_chart(marks, runs.units)


def _whole_curves(runs: Runs) -> tuple[Array, Array] | None:
    """Those of the runs that did not diverge, on common times."""
    whole = [curve for run, curve in runs.curves.items() if not runs.diverged[run]]
    if not whole:
        return None
    time = np.linspace(0, min(curve[0][-1] for curve in whole), CURVE_POINTS)
    return time, positive(np.array([np.interp(time, *curve) for curve in whole]))


def histogram(runs: Runs, metric: str) -> Chart:
    values = runs.totals(metric)
    shown, marks = values[np.isfinite(values)], []
    log = spans_decades(shown)
    if len(shown):
        scaled = np.log10(shown) if log else shown
        room = 0 if np.ptp(scaled) > 1e-9 * abs(scaled).max() else 0.05 * abs(scaled).max() or 0.5
        count = int(np.clip(2 * len(shown) ** 0.4, 6, 41))
        edges = np.linspace(scaled.min() - room, scaled.max() + room, count)
        marks.append(bars(10**edges if log else edges, np.histogram(scaled, edges)[0]))
    limit = [Span(most, most, style.ALERT) for name, most in runs.limits.items() if name == metric]
    left = len(values) - len(shown)
    across = Axis(f"{left:,} more are inf" if left else "", log=log)
    return Chart(metrics.title(metric, runs.units), marks, across, Axis("runs", whole=True), limit)


def histograms(runs: Runs, metric: str = "rms_error") -> Picture:
    names = list(dict.fromkeys([metric, *runs.limits, *metrics.MAIN]))[:4]
    absent = [name for name in names if not np.isfinite(runs.totals(name)).any()]
    caption = "How the runs spread." + " A dashed line is a limit." * bool(runs.limits)
    if absent:
        caption += f" No run has a finite {listing(absent, 'or')}."
    return grid(
        "histograms", caption, [partial(histogram, runs, name) for name in names if name not in absent]
    )


def effects(runs: Runs, metric: str, varied: list[Factor]) -> Picture:
    title = metrics.title(metric, runs.units)
    caption = f"{title} against what was varied. A gap is where most runs were inf."
    return grid("effects", caption, [partial(_effect, runs, metric, factor) for factor in varied])


def _effect(runs: Runs, metric: str, factor: Factor) -> Chart:
    spread = by_level(runs.totals(metric), factor.levels, len(factor.labels), (0.05, 0.5, 0.95))
    places = np.arange(len(factor.labels))
    marks: list[Mark] = [Line(places, spread[1], label="median")]
    if len(places) <= 40:
        marks.append(Dots(places, spread[1], size=4))
    if len(runs) > len(places):
        marks.insert(0, Band(places, spread[::2], label="5 to 95%", alpha=0.2))
    across = Axis(factor.name, limits=(-0.3, len(places) - 0.7), ticks=_ticks(factor, 7))
    return Chart(metrics.title(metric, runs.units), marks, across, Axis(log=spans_decades(spread)))


def heat_maps(runs: Runs, metric: str, across: Factor, up: Factor) -> Picture:
    caption = "The median over the runs in each cell. In a grey cell it is inf, or there is no run."
    shape = len(up.labels), len(across.labels)
    places, count = np.ravel_multi_index((up.levels, across.levels), shape), shape[0] * shape[1]
    axes = [Axis(f.name, limits=(-0.5, len(f.labels) - 0.5), ticks=_ticks(f, 7)) for f in (across, up)]

    def chart(title: str, values: Array, limits: tuple[float, float] | None = None) -> Chart:
        marks = [cells(np.arange(shape[1], dtype=float), np.arange(shape[0], dtype=float), values, limits)]
        return Chart(title, marks, axes[0], axes[1])

    def median(name: str) -> Chart:
        return chart(metrics.title(name, runs.units), by_level(runs.totals(name), places, count, (0.5,))[0])

    def failures() -> Chart:
        sizes = np.bincount(places, minlength=count)
        return chart(
            "Failed (%)",
            100 * np.bincount(places, runs.failed, count) / np.where(sizes, sizes, np.nan),
            (0, 100),
        )

    second = (
        failures
        if runs.failed.any()
        else partial(median, "peak_input" if metric != "peak_input" else "rms_error")
    )
    return grid("heat-map", caption, [partial(median, metric), second], 4.0)


def _ticks(factor: Factor, most: int) -> list[tuple[int, str]]:
    return list(enumerate(factor.labels))[:: -(-len(factor.labels) // most)]
