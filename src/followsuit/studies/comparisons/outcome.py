"""The outcome of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from followsuit.display.picture import plot
from followsuit.display.table import Cell, Table
from followsuit.display.text import for_json
from followsuit.plants.plant import Units
from followsuit.results.metrics import COMPARED, own, title
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario
from followsuit.studies.comparisons import pictures
from followsuit.studies.sweeps.outcome import NOTHING_RANDOM, Sweep

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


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

    def summary(self, columns: tuple[str, ...] | None = None) -> Table:
        """A row for each controller, with the best of each built-in metric in bold."""
        sweeps = list(self.sweeps.values())
        common = [name for name in sweeps[0].metrics if all(name in runs.metrics for runs in sweeps)]
        columns = (*COMPARED, *own(common)) if columns is None else columns
        values = np.array([[np.median(runs.totals(metric)) for metric in columns] for runs in sweeps])
        rows: list[list[Cell]] = [
            [name, *row] for name, row in zip(self.sweeps, values.tolist(), strict=True)
        ]
        header = ["Controller", *(title(metric, self.units) for metric in columns)]
        if any(runs.diverged.any() for runs in sweeps):
            header.append("Diverged")
            rows = [[*row, int(runs.diverged.sum())] for row, runs in zip(rows, sweeps, strict=True)]
        judged = [metric not in own(columns) for metric in columns]  # For the others, less may not be better.
        best = np.argwhere((values == values.min(axis=0)) & (values < values.max(axis=0)) & judged)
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
                "metrics": for_json(medians),
            }
            for name, medians in self.metrics.items()
        }
        return {"scenario": self.scenario.name, "controllers": controllers}

    def write_report(self, path: str | PathLike[str]) -> Path:
        """Write the command's report: one HTML file that opens offline."""
        from followsuit.report.page import write_page
        from followsuit.studies.comparisons.report import sections

        return write_page(path, self.scenario.name, sections(self), subtitle="Comparison")

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each controller's tracking error against time. It never calls `show`."""
        return plot(pictures.error_overlay(self), ax)

    @property
    def units(self) -> Units:
        """Those that all the variants share."""
        first, *others = {runs.units for runs in self.sweeps.values()}
        return Units() if others else first

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return self.summary().to_html() + pictures.errors(self).to_html()
