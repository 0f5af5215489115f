"""The figures of a comparison, in which each controller has a colour."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Axis, Chart, Dots, Line, Mark, Panel, Words, spans_decades
from followsuit.display.picture import Picture, grid
from followsuit.display.text import number
from followsuit.display.traces import positive
from followsuit.parameters import Array
from followsuit.plants.plant import Units
from followsuit.results import metrics
from followsuit.results.pictures import error_chart, error_curve
from followsuit.results.result import Result
from followsuit.studies.sweeps.runs import Runs


def errors(results: Mapping[str, Result], units: Units) -> Picture:
    caption = "The RMS tracking error over all agents, in the first run."
    return grid("errors", caption, [partial(error_overlay, results, units)])


def error_overlay(results: Mapping[str, Result], units: Units) -> Chart:
    return error_chart(_lines(results, lambda result: positive(error_curve(result))), units)


def signals(results: Mapping[str, Result], units: Units) -> Picture:
    """Agent 1's outputs and inputs."""
    longest = max(results.values(), key=lambda run: run.time.max(initial=0))
    first = longest.description

    def overlay(title: str, array: str, row: int) -> Chart:
        # The sum is zero where a variant's agents have no such signal.
        lines = _lines(results, lambda run: getattr(run, array)[0, row : row + 1].sum(axis=0))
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
        return Chart(title, lines, y=Axis(units.position if array == "outputs" else units.effort))

    named = {"outputs": first.outputs, "inputs": first.inputs}
    panels: list[Panel] = [
        partial(overlay, name, array, row) for array, names in named.items() for row, name in enumerate(names)
    ]
    return grid("signals", "Agent 1's outputs and inputs, in the first run.", panels)


def _lines(results: Mapping[str, Result], signal: Callable[[Result], Array]) -> list[Mark]:
    numbered = enumerate(results.items())
    return [Line(run.time, signal(run), style.colour(k), name, alpha=0.9) for k, (name, run) in numbered]


def spread(sweeps: Mapping[str, Runs], columns: Sequence[str], units: Units) -> Picture:
    caption = "Over the runs: the median, and a bar from 5 to 95%. A bar that reaches inf says so."
    shown = [
        name for name in columns if any(np.isfinite(runs.totals(name)).any() for runs in sweeps.values())
    ]
    return grid("spread", caption, [partial(_bars, sweeps, metric, units) for metric in shown])


def _bars(sweeps: Mapping[str, Runs], metric: str, units: Units) -> Chart:
    spreads = np.array([runs.quantiles(metric) for runs in sweeps.values()])
    top, marks = max(spreads[np.isfinite(spreads)], default=1.0), list[Mark]()
    for k, (name, (low, middle, high)) in enumerate(zip(sweeps, spreads, strict=True)):
        marks.append(
            Line([k, k], np.minimum([low, high], top), style.colour(k), alpha=0.3, width=6, group=name)
        )
        marks.append(Dots(k, middle, style.colour(k), name, size=6))
        if np.isinf(high):
            marks.append(Words(k + 0.2, top, style.colour(k), text="inf"))
    across = Axis(limits=(-0.5, len(spreads) - 0.5), ticks=list(enumerate(map(number, spreads[:, 1]))))
    return Chart(metrics.title(metric, units), marks, across, Axis(log=spans_decades(spreads)))
