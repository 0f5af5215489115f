"""The outcome of a sweep."""

from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from followsuit.display.picture import plot
from followsuit.display.text import for_json
from followsuit.files import atomic
from followsuit.phrases import count
from followsuit.results import metrics
from followsuit.results.export import write_columns
from followsuit.studies.sweeps import pictures
from followsuit.studies.sweeps.runs import SHARES, Runs

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


class Sweep(Runs):
    """Many runs of one scenario. `sweep` returns it. In each array, the last axis is the run.

    Attributes:
        metrics: Each metric by name, as (run,). "cost" is (agent, run). A metric is inf if the run diverged,
            or if the run lacks it, as one that never settles lacks a settling time.
        failure_time: When each run diverged, if it did.
        failure_agent: In which agent each run diverged, if it did.
        curves: {run: (time, error)} for the first few runs.
        resumed: How many runs came from the checkpoint.
    """

    def columns(self) -> dict[str, np.ndarray]:
        """Each (run,): its number, what was varied, its outcome and its metrics."""
        outcome = {"diverged": self.diverged, "failed": self.failed}
        totals = {name: self.totals(name) for name in metrics.ordered(self.metrics)}
        return {"run": np.arange(len(self)), **self.varied(), **outcome, **totals}

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each run."""
        import pandas

        return pandas.DataFrame(self.columns())

    def save_csv(self, path: str | PathLike[str]) -> None:
        """Write the table that `to_pandas` gives."""
        with atomic(path) as temporary:
            write_columns(self.columns(), temporary)

    def write_report(self, path: str | PathLike[str], metric: str = "rms_error") -> Path:
        """Write the command's report: one HTML file that opens offline."""
        from followsuit.report.page import write_page
        from followsuit.studies.sweeps.report import sections

        base = self.plan.base
        return write_page(
            path, base.name, sections(self, metric), subtitle="Sweep", description=base.description
        )

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain data, ready for JSON. A quantile that is inf becomes None."""
        names = "least", "5%", "median", "95%", "most"
        spread = {name: for_json(self.quantiles(name, (0, *SHARES, 1))) for name in self.metrics}
        return {
            "scenario": self.plan.base.name,
            "runs": len(self),
            "resumed": self.resumed,
            "diverged": int(self.diverged.sum()),
            "failed": int(self.failed.sum()),
            "failure_rate": self.failure_rate,
            "failure_interval": self.failure_interval(),
            "quantiles": {name: dict(zip(names, values, strict=True)) for name, values in spread.items()},
        }

    def plot(self, metric: str = "rms_error", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the histogram of a metric. It never calls `show`."""
        return plot(pictures.histogram(self, metric), ax)

    def _repr_html_(self) -> str:
        picture = pictures.histograms(self).to_html()
        return f"<p>{escape(self.verdict())}</p>{self.summary().to_html()}{picture}"

    def __repr__(self) -> str:
        return f"<Sweep of {self.plan.base.name!r}: {count(len(self), 'run')}, {self.failed.sum():,} failed>"
