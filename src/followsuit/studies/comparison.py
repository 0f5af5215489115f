"""The outcome of a comparison."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from followsuit.display import style
from followsuit.display.picture import Picture
from followsuit.display.table import Cell, Table
from followsuit.display.text import number
from followsuit.display.traces import line, positive, time_axis
from followsuit.parameters import Array
from followsuit.results import metrics
from followsuit.results.pictures import Panel, error_axes, error_curve, grid
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario
from followsuit.studies.runs import NOTHING_RANDOM, Sweep, finite

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

COLUMNS = ("rms_error", "settling_time", "peak_input", "input_variation", "cost")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """By name: `sweeps` holds the metrics of every run, and `results` the first run in full."""

    scenario: Scenario
    sweeps: Mapping[str, Sweep]
    results: Mapping[str, Result]

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """{name: {metric: its median over the runs}}, with the cost summed over the agents."""
        return {
            name: {metric: float(np.median(runs.totals(metric))) for metric in runs.metrics}
            for name, runs in self.sweeps.items()
        }

    def summary(self, columns: tuple[str, ...] = COLUMNS) -> Table:
        """A row for each controller, with the best of each column in bold."""
        sweeps = list(self.sweeps.values())
        values = np.array([[np.median(runs.totals(metric)) for metric in columns] for runs in sweeps])
        rows: list[list[Cell]] = [
            [name, *row] for name, row in zip(self.sweeps, values.tolist(), strict=True)
        ]
        header = ["Controller", *(metrics.title(metric, self._angular) for metric in columns)]
        if any(runs.diverged.any() for runs in sweeps):
            header.append("Diverged")
            rows = [[*row, int(runs.diverged.sum())] for row, runs in zip(rows, sweeps, strict=True)]
        best = np.argwhere((values == values.min(axis=0)) & (values < values.max(axis=0)))
        notes = [
            f"Medians of {len(sweeps[0]):,} runs each." if len(sweeps[0]) > 1 else "One run each.",
            *["inf marks a run that diverged, or that never settled."] * bool(np.isinf(values).any()),
            *[NOTHING_RANDOM] * all(runs.identical for runs in sweeps),
        ]
        return Table(
            header, rows, " ".join(notes), frozenset((row, column + 1) for row, column in best.tolist())
        )

    def to_markdown(self) -> str:
        return self.summary().to_markdown()

    def to_latex(self) -> str:
        return self.summary().to_latex()

    def to_csv(self) -> str:
        return self.summary().to_csv()

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each controller."""
        import pandas

        return pandas.DataFrame.from_dict(self.metrics, orient="index")

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON. A median that is inf becomes None."""
        controllers = {
            name: {
                "runs": len(self.sweeps[name]),
                "diverged": int(self.sweeps[name].diverged.sum()),
                "metrics": {metric: finite(value) for metric, value in medians.items()},
            }
            for name, medians in self.metrics.items()
        }
        return {"scenario": self.scenario.name, "controllers": controllers}

    def write_report(self, path: str | PathLike[str]) -> Path:
        """Write the command's report: one HTML file that opens offline."""
        from followsuit.report.page import write_page
        from followsuit.studies.reports import comparison_sections

        return write_page(path, self.scenario.name, comparison_sections(self), subtitle="Comparison")

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each controller's tracking error against time. It never calls `show`."""
        with style.axes(ax) as ax:
            self._errors(ax)
        return ax

    def errors(self) -> Picture:
        return grid("errors", "The RMS tracking error over all agents, in the first run.", {"": self._errors})

    def signals(self) -> Picture:
        """Agent 1's inputs and tracked states."""
        layout = next(iter(self.results.values())).layout
        drawn: dict[str, Panel] = {}
        for array, names in (("states", layout.states[: layout.tracked]), ("inputs", layout.inputs)):
            for k, name in enumerate(names):
                drawn[f"{array} {k}"] = partial(
                    self._overlay, style.literal(name), partial(_signal, array, k)
                )
        return grid("signals", "Agent 1's states and inputs, in the first run.", drawn)

    def spread(self) -> Picture:
        caption = "Over the runs: the median, and a bar from 5 to 95%. An arrow marks a bar that reaches inf."
        return grid("spread", caption, {metric: partial(self._bars, metric) for metric in COLUMNS})

    def _errors(self, ax: "Axes") -> None:
        self._overlay("", lambda result: positive(error_curve(result)), ax)
        error_axes(ax, self._angular)

    @property
    def _angular(self) -> bool:
        return all(runs.angular for runs in self.sweeps.values())

    def _overlay(self, title: str, signal: Callable[[Result], Array], ax: "Axes") -> None:
        for k, (name, result) in enumerate(self.results.items()):
            line(
                ax,
                result.time,
                signal(result),
                color=style.colour(k),
                label=style.literal(name, 40),
                alpha=0.9,
            )
        time_axis(ax)
        ax.set_title(title)

    def _bars(self, metric: str, ax: "Axes") -> None:
        spreads = np.array([runs.quantiles(metric) for runs in self.sweeps.values()])
        top = spreads[np.isfinite(spreads)].max(initial=0) or 1.0
        for k, (name, (low, middle, high)) in enumerate(zip(self.sweeps, spreads, strict=True)):
            ax.plot([k, k], np.minimum([low, high], top), color=style.colour(k), linewidth=6, alpha=0.3)
            ax.plot(k, middle, "o", color=style.colour(k), label=style.literal(name, 40))
            if np.isinf(high):
                ax.plot(k, top, "^", color=style.colour(k))
        if style.spans_decades(spreads):
            style.logarithmic(ax)
        ax.set(xlim=(-0.5, len(spreads) - 0.5), title=metrics.title(metric, self._angular))
        ax.set_xticks(range(len(spreads)), [number(middle) for middle in spreads[:, 1]])

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return self.summary().to_html() + self.errors().to_html()


def _signal(array: str, index: int, result: Result) -> Array:
    """Zero where this variant's agents have no such signal."""
    return getattr(result, array)[0, index : index + 1].sum(axis=0)
