"""The outcome of one run."""

from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from followsuit.display.picture import plot
from followsuit.display.table import Table
from followsuit.display.text import number
from followsuit.errors import ScenarioError
from followsuit.files import atomic
from followsuit.results import export, metrics, pictures, storage
from followsuit.results.arrays import RunArrays

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


class Result(RunArrays):
    """One run, as NumPy arrays with time last. Row i of an array is agent i + 1.

    `simulate` and `load_result` return it.

    Attributes:
        time: (time,)
        states: (agent, signal, time), named by `state_labels`.
        inputs: (agent, signal, time), named by `input_labels`.
        leader: (signal, time), named by `error_labels`. With no leader, it is the agents' mean.
        signals: The law's own signals by name, such as "weights". Each is (agent, signal, time).
        edge_signals: The law's memories on the edges. Each is (edge, signal, time), ordered as `edges`.
        metrics: The metrics by name. They use every tick, not only the stored samples.
        failure: None, or the agent and the time at which the run broke down.
        alerts: Sentences that say which agents stopped, saturated or shook, and the likely cause.
        notes: The alerts, followed by all other remarks on the run.
        scenario: What was run.
    """

    def summary(self) -> Table:
        """The metrics, with their units and meanings."""
        return metrics.table(self.metrics, self.description.units, self.description.metrics)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain data, ready for JSON."""
        return {
            "scenario": self.scenario.name,
            "agents": len(self.states),
            "metrics": {name: np.asarray(value).tolist() for name, value in self.metrics.items()},
            "failure": self.failure and dict(vars(self.failure)),
            "alerts": list(self.alerts),
            "notes": list(self.notes),
        }

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each agent at each time, and a column for each signal."""
        return export.to_pandas(self)

    def plot(self, signal: str = "error", *, against: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one quantity for every agent, against time or `against` another. It never calls `show`.

        `signal` is "error" for the size of the tracking error, the label of a state, an output or an input,
        or a name in `signals`. For an output x, "error_x" is its tracking error and "e_x" its local error.
        """
        return plot(pictures.chart(self, signal, against), ax)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write a `.npz` file, which `load_result` reopens whole, or export as `.csv` or `.mat`."""
        path = Path(path)
        writers = {".npz": storage.write, ".csv": export.write_csv, ".mat": export.write_mat}
        if path.suffix.lower() not in writers:
            fix = "End the name with .npz, which reopens whole, or with .csv or .mat."
            raise ScenarioError("", "The name does not say which format to write.", fix, str(path))
        with atomic(path) as temporary:
            writers[path.suffix.lower()](self, temporary)
        return path

    def __repr__(self) -> str:
        agents, _, samples = self.states.shape
        error = number(metrics.total(self.metrics.get("rms_error")))
        outcome = self.failure.message if self.failure else f"rms_error={error}"
        return f"<Result of {self.scenario.name!r}: {agents} agents, {samples} samples, {outcome}>"

    def _repr_html_(self) -> str:
        failure = f"<p><b>{escape(self.failure.message)}</b></p>" if self.failure else ""
        picture = pictures.tracking(self).to_html()
        return f"<h4>{escape(self.scenario.name)}</h4>{failure}{self.summary().to_html()}{picture}"


def load_result(path: str | PathLike[str]) -> Result:
    """Reopen what `Result.save` wrote as `.npz`. Its scenario is `result.scenario`."""
    return Result(*storage.read(path))
