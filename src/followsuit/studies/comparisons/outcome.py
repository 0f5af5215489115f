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
from followsuit.phrases import listing
from followsuit.plants.plant import Units
from followsuit.report.html import scenario_listing
from followsuit.report.page import write_page
from followsuit.report.section import Conclusion, Section
from followsuit.results.metrics import COMPARED, MEANINGS, USUAL, ordered, own, title
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario
from followsuit.studies.comparisons import pictures
from followsuit.studies.sweeps.outcome import Sweep
from followsuit.studies.sweeps.runs import NOTHING_RANDOM

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

LEAD = 0.05
"""The share by which a controller must be below all others to count as the best."""
HIGHER_IS_BETTER = ("clearance",)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several controllers' runs on the same seeds. `compare` returns it.

    Attributes:
        sweeps: The metrics of every run, by the controller's name.
        results: The first run in full, by the controller's name.
    """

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

    @property
    def columns(self) -> tuple[str, ...]:
        """The main metrics, the other built-in ones in which controllers differ, and the scenario's own."""
        medians = list(self.metrics.values())
        common = [name for name in ordered(medians[0]) if all(name in each for each in medians)]
        differing = [name for name in common if len({each[name] for each in medians}) > 1]
        return *COMPARED, *(name for name in common if name not in USUAL and name in differing + own(common))

    def best(self, metric: str) -> str | None:
        """The controller that is clearly the best in a built-in metric, if one is.

        Its median must be 5% below every other's. Seed by seed, it must also beat each other in all of up to
        four runs, and in more runs than two standard deviations of chance would give.
        """
        if metric not in MEANINGS or metric in HIGHER_IS_BETTER:  # For the others, less may not be better.
            return None
        totals = {name: runs.totals(metric) for name, runs in self.sweeps.items()}
        name = min(totals, key=lambda name: float(np.median(totals[name])))
        lowest = totals.pop(name)
        needed = min(len(lowest), len(lowest) / 2 + np.sqrt(len(lowest)))
        clear = (
            np.median(lowest) < (1 - LEAD) * np.median(other) and (lowest < other).sum() >= needed
            for other in totals.values()
        )
        return name if totals and all(clear) else None

    def verdict(self) -> str:
        """Who is best in what, and who diverged or never settled, in sentences."""
        wins: dict[str | None, list[str]] = {}
        for metric in (
            metric for metric in self.columns if metric in MEANINGS and metric not in HIGHER_IS_BETTER
        ):
            text = MEANINGS[metric].title
            wins.setdefault(self.best(metric), []).append(text if text[1].isupper() else text.lower())
        even = wins.pop(None, [])
        found = [f"'{name}' is the best in {listing(titles)}." for name, titles in wins.items()]
        found += [f"No controller is clearly the best in {listing(even, 'or')}."] * bool(even)
        troubles: dict[str, list[str]] = {}
        for name, runs in self.sweeps.items():
            unsettled = np.isinf(runs.totals("settling_time")) & ~runs.diverged
            for outcome, chosen in (("diverged", runs.diverged), ("did not settle", unsettled)):
                if chosen.any():
                    share = f" in {chosen.sum():,} of {len(runs):,} runs" * (len(runs) > 1)
                    troubles.setdefault(outcome + share, []).append(f"'{name}'")
        return " ".join([*found, *(f"{listing(names)} {trouble}." for trouble, names in troubles.items())])

    def summary(self, columns: tuple[str, ...] | None = None) -> Table:
        """A row for each controller. In each column, the one that `best` names is in bold."""
        sweeps, columns = list(self.sweeps.values()), self.columns if columns is None else columns
        values = np.array([[np.median(runs.totals(metric)) for metric in columns] for runs in sweeps])
        rows: list[list[Cell]] = [
            [name, *row] for name, row in zip(self.sweeps, values.tolist(), strict=True)
        ]
        header = ["Controller", *(title(metric, self.units) for metric in columns)]
        if any(runs.diverged.any() for runs in sweeps):
            header.append("Diverged")
            rows = [[*row, int(runs.diverged.sum())] for row, runs in zip(rows, sweeps, strict=True)]
        winners = enumerate(map(self.best, columns), 1)
        bold = frozenset((list(self.sweeps).index(name), k) for k, name in winners if name is not None)
        steady = " that holds from seed to seed" * (len(sweeps[0]) > 1)
        notes = [
            f"Medians of {len(sweeps[0]):,} runs each." if len(sweeps[0]) > 1 else "One run each.",
            *[f"Bold marks a lead of at least {LEAD:.0%}{steady}."] * bool(bold),
            *["inf marks a run that diverged, or that never settled."] * bool(np.isinf(values).any()),
            *[NOTHING_RANDOM] * all(runs.identical for runs in sweeps),
        ]
        return Table(header, rows, " ".join(notes), bold)

    def to_markdown(self) -> str:
        """`summary` as a Markdown table."""
        return self.summary().to_markdown()

    def to_latex(self) -> str:
        """`summary` as a LaTeX `tabular`."""
        return self.summary().to_latex()

    def to_csv(self) -> str:
        """`summary` as CSV text."""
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

    def sections(self) -> list[Section]:
        """The parts of the report."""
        found = [
            Section(
                "Summary",
                [Conclusion(self.verdict()), self.summary(), pictures.errors(self.results, self.units)],
            ),
            Section("Signals", [pictures.signals(self.results, self.units)]),
        ]
        if any(len(runs) > 1 for runs in self.sweeps.values()):
            found.append(Section("Spread", [pictures.spread(self.sweeps, self.columns, self.units)]))
        listings = [scenario_listing(result.scenario, name) for name, result in self.results.items()]
        return [*found, Section("Scenarios", listings)]

    def write_report(self, path: str | PathLike[str]) -> Path:
        """Write the command's report: one HTML file that opens offline."""
        return write_page(
            path,
            self.scenario.name,
            self.sections(),
            subtitle="Comparison",
            description=self.scenario.description,
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each controller's tracking error against time. It never calls `show`."""
        return plot(pictures.error_overlay(self.results, self.units), ax)

    @property
    def units(self) -> Units:
        """Those that all the variants share."""
        first, *others = {runs.units for runs in self.sweeps.values()}
        return Units() if others else first

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return self.summary().to_html() + pictures.errors(self.results, self.units).to_html()
