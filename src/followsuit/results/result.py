"""The outcome of one run."""

from functools import cached_property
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
from followsuit.network.graph import wrapped
from followsuit.parameters import Array
from followsuit.results import export, metrics, pictures
from followsuit.results.description import Description
from followsuit.scenario.scenario import Scenario
from followsuit.simulation.record import Record

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


class Result:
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

    def __init__(self, record: Record, scenario: Scenario, description: Description | None = None) -> None:
        self.record, self.scenario = record, scenario
        self.time, self.states, self.inputs = record.time, record.states, record.inputs
        self.leader, self.signals, self.metrics = record.leader, record.signals, record.metrics
        self.edge_signals, self.failure = record.edge_signals, record.failure
        self.alerts, self.notes = record.alerts, (*record.alerts, *record.notes)
        if description is not None:
            self.description = description

    @cached_property
    def description(self) -> Description:
        return Description.of(self.scenario.system)

    @property
    def state_labels(self) -> list[str]:
        """The names of the signals in `states`."""
        return list(self.description.states)

    @property
    def input_labels(self) -> list[str]:
        """The names of the signals in `inputs`."""
        return list(self.description.inputs)

    @property
    def leaders(self) -> Array:
        """Every leader's signals: (leader, signal, time). `leader` is the first of them."""
        count = int(self.description.graph.pinning.any())
        return self.leader[None][:count] if self.record.leaders is None else self.record.leaders

    @property
    def edges(self) -> Array:
        """(edge, 3): each one's sender, receiver and weight."""
        graph = self.description.graph
        return np.column_stack([graph.senders, graph.receivers, graph.weights])

    @property
    def output_labels(self) -> list[str]:
        """The names of the signals in `outputs`."""
        return list(self.description.outputs)

    @property
    def error_labels(self) -> list[str]:
        """The names of the signals in `local_errors` and `leader`: the outputs, and an arm's rates."""
        return list(self.description.shared)

    @property
    def shared(self) -> Array:
        """What the local errors compare, (agent, signal, time): the outputs, and for arms their rates too."""
        return self.states[:, : len(self.error_labels)] if self.record.shared is None else self.record.shared

    @property
    def outputs(self) -> Array:
        """The signals that should follow the leader: (agent, output, time)."""
        return self.shared[:, : len(self.output_labels)]

    @cached_property
    def local_errors(self) -> Array:
        """e_i = Σ_j a_ij (y_i - y_j) + b_i (y_i - y_0), offsets taken off first: (agent, signal, time)."""
        if self.record.local_errors is not None:
            return self.record.local_errors
        own = self.description
        return own.graph.local_errors(self.shared, self.leader, own.offsets, own.angles)

    @cached_property
    def tracking_errors(self) -> Array:
        """y_i - offset_i - y_0: (agent, output, time)."""
        outputs = len(self.output_labels)
        if self.record.reference is not None:
            errors = self.outputs - self.record.reference
        else:
            errors = self.outputs - self.leader[:outputs]
            errors -= self.description.offsets[:, :outputs, None]
        return wrapped(errors, [row for row in self.description.angles if row < outputs])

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
        from followsuit.results import storage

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
