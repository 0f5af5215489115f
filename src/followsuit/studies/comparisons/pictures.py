"""The figures of a comparison, in which each controller has a colour."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Axis, Chart, Dots, Line, Mark, Panel, Words, spans_decades
from followsuit.display.picture import Picture, grid
from followsuit.display.text import number
from followsuit.display.traces import positive
from followsuit.parameters import Array
from followsuit.results import metrics
from followsuit.results.pictures import error_chart, error_curve
from followsuit.results.result import Result

if TYPE_CHECKING:
    from followsuit.studies.comparisons.outcome import Comparison


def errors(comparison: "Comparison") -> Picture:
    caption = "The RMS tracking error over all agents, in the first run."
    return grid("errors", caption, [partial(error_overlay, comparison)])


def error_overlay(comparison: "Comparison") -> Chart:
    return error_chart(_lines(comparison, lambda result: positive(error_curve(result))), comparison.units)


def signals(comparison: "Comparison") -> Picture:
    """Agent 1's outputs and inputs."""
    longest = max(comparison.results.values(), key=lambda run: run.time.max(initial=0))
    first = longest.description

    def overlay(title: str, array: str, row: int) -> Chart:
        # The sum is zero where a variant's agents have no such signal.
        lines = _lines(comparison, lambda run: getattr(run, array)[0, row : row + 1].sum(axis=0))
        if array == "outputs":
            lines.append(
                Line(
                    longest.time,
                    (longest.outputs - longest.tracking_errors)[0, row],
                    style.INK,
                    "target",
                    dashed=True,
                )
            )
        return Chart(
            title, lines, y=Axis(comparison.units.position if array == "outputs" else comparison.units.effort)
        )

    named = {"outputs": first.outputs, "inputs": first.inputs}
    panels: list[Panel] = [
        partial(overlay, name, array, row) for array, names in named.items() for row, name in enumerate(names)
    ]
    return grid("signals", "Agent 1's outputs and inputs, in the first run.", panels)


def _lines(comparison: "Comparison", signal: Callable[[Result], Array]) -> list[Mark]:
    results = enumerate(comparison.results.items())
    return [Line(run.time, signal(run), style.colour(k), name, alpha=0.9) for k, (name, run) in results]


def spread(comparison: "Comparison") -> Picture:
    caption = "Over the runs: the median, and a bar from 5 to 95%. A bar that reaches inf says so."
    sweeps = comparison.sweeps.values()
    shown = [
        name for name in comparison.columns if any(np.isfinite(runs.totals(name)).any() for runs in sweeps)
    ]
    return grid("spread", caption, [partial(_bars, comparison, metric) for metric in shown])


def _bars(comparison: "Comparison", metric: str) -> Chart:
    spreads = np.array([runs.quantiles(metric) for runs in comparison.sweeps.values()])
    top, marks = max(spreads[np.isfinite(spreads)], default=1.0), list[Mark]()
    for k, (name, (low, middle, high)) in enumerate(zip(comparison.sweeps, spreads, strict=True)):
        marks.append(
            Line([k, k], np.minimum([low, high], top), style.colour(k), alpha=0.3, width=6, group=name)
        )
        marks.append(Dots(k, middle, style.colour(k), name, size=6))
        if np.isinf(high):
            marks.append(Words(k + 0.2, top, style.colour(k), text="inf"))
    across = Axis(limits=(-0.5, len(spreads) - 0.5), ticks=list(enumerate(map(number, spreads[:, 1]))))
    return Chart(metrics.title(metric, comparison.units), marks, across, Axis(log=spans_decades(spreads)))
