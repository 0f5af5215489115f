"""The outcome of tuning, measured on seeds that the search never saw."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Axis, Chart, Line, spans_decades
from followsuit.display.picture import Picture, grid
from followsuit.display.table import Cell, Table
from followsuit.display.text import for_json, number
from followsuit.parameters import Array
from followsuit.phrases import count, listing
from followsuit.report.html import scenario_listing
from followsuit.report.page import write_page
from followsuit.report.section import Conclusion, Section
from followsuit.results import metrics
from followsuit.scenario.scenario import Scenario
from followsuit.studies.sweeps.outcome import Sweep
from followsuit.studies.sweeps.pictures import error_bands
from followsuit.studies.sweeps.runs import NOTHING_RANDOM
from followsuit.studies.tunings.scoring import is_peak, level


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The best options that were found, and how they did on fresh seeds. `tune` returns it.

    Attributes:
        values: The tuned value of each option, by its key.
        metric: The name of the metric that was lowered.
        limits: The most that each limited metric was allowed.
    """

    scenario: Scenario
    """The tuned one."""
    values: Mapping[str, Any]
    metric: str
    limits: Mapping[str, float]
    before: Sweep
    """The scenario as given, on the fresh seeds."""
    after: Sweep
    """The tuned one, on the same seeds."""
    history: Array
    """The objective of the best candidate so far: at the start, then after each generation."""

    @property
    def improvement(self) -> float:
        """How many times lower the metric's mean is on the fresh seeds, or how many times more negative."""
        before, after = self._means
        if before == after:
            return 1.0
        if not (min(before, after) > 0 or max(before, after) < 0):
            return np.inf if after < before else 0.0
        return before / after if after > 0 else after / before

    @property
    def _means(self) -> list[float]:
        return [float(runs.totals(self.metric).mean()) for runs in (self.before, self.after)]

    @property
    def broken(self) -> list[str]:
        """The limits that the tuned scenario exceeds on the fresh seeds."""
        return [name for name, most in self.limits.items() if level(name, self.after) > most]

    @property
    def holds(self) -> bool:
        """Whether, on the fresh seeds, no run diverged and every limit was kept."""
        return not (self.broken or self.after.diverged.any())

    def verdict(self) -> str:
        """What was gained and whether the limits held, in sentences."""
        before, after = self._means
        how = f"{number(self.improvement)}x" if after > 0 else f"from {number(before)} to {number(after)}"
        change = f"fell {how}" if after < before else "did not fall"
        text = f"On {count(self.after.plan.repeats, 'fresh seed')}, the mean {self.metric} {change}."
        if self.after.diverged.any():
            text += f" {self.after.diverged.sum():,} of those runs diverged."
        elif self.limits:
            text += f" {listing(self.broken)} went over the limit." if self.broken else " Every limit held."
        return f"{text} {NOTHING_RANDOM}" if self.after.identical else text

    def summary(self) -> Table:
        """The metrics on the fresh seeds, before and after."""
        rows: list[list[Cell]] = []
        for name in dict.fromkeys([self.metric, *self.limits, *metrics.MAIN]):
            label = f"{'largest' if is_peak(name, self.after) else 'mean'} {name}"
            levels = [level(name, runs) for runs in (self.before, self.after)]
            rows.append([label, *levels, self.limits.get(name), metrics.unit(name, self.after.units)])
        return Table(["On the fresh seeds", "Before", "After", "Limit", "Unit"], rows)

    def changes(self) -> Table:
        """Each option, before and after."""
        rows = [[key, str(self.before.plan.base.get(key)), str(value)] for key, value in self.values.items()]
        return Table(["Option", "Before", "After"], rows)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON. A figure that is inf becomes None."""
        levels = {
            when: {name: for_json(level(name, runs)) for name in runs.metrics}
            for when, runs in (("before", self.before), ("after", self.after))
        }
        return {
            "scenario": self.scenario.name,
            "metric": self.metric,
            "values": dict(self.values),
            "fresh_seeds": [self.after.plan.seed, self.after.plan.seeds[-1]],
            **levels,
            "limits": for_json(self.limits),
            "improvement": for_json(self.improvement),
            "holds": self.holds,
        }

    def sections(self) -> list[Section]:
        """The parts of the report."""
        verdict = Conclusion(self.verdict(), self.holds)
        return [
            Section("Summary", [verdict, self.summary(), self.picture()]),
            Section("Options", [self.changes(), scenario_listing(self.scenario, "The tuned scenario")]),
        ]

    def write_report(self, path: str | PathLike[str]) -> Path:
        """Write the command's report: one HTML file that opens offline."""
        return write_page(
            path,
            self.scenario.name,
            self.sections(),
            subtitle="Tuning",
            description=self.scenario.description,
        )

    def picture(self) -> Picture:
        caption = "The tracking error on fresh seeds (its median and range), and the course of the search."
        bands = partial(error_bands, {"before": self.before, "after": self.after})
        return grid("tuning", caption, [bands, self._search])

    def _search(self) -> Chart:
        steps = Line(np.arange(len(self.history)).repeat(2)[1:], self.history.repeat(2)[:-1], style.INK)
        title = f"{metrics.title(self.metric, self.after.units)}, best so far"
        return Chart(title, [steps], Axis("generation", whole=True), Axis(log=spans_decades(self.history)))

    def __repr__(self) -> str:
        return f"<Tuning of {self.scenario.name!r}: {self.verdict()}>"

    def _repr_html_(self) -> str:
        parts = self.summary(), self.changes(), self.picture()
        return f"<p>{escape(self.verdict())}</p>" + "".join(part.to_html() for part in parts)
