"""One run's arrays and their labels, which its figures and files are made from."""

from functools import cached_property

import numpy as np

from followsuit.network.graph import wrapped
from followsuit.parameters import Array
from followsuit.results.description import Description
from followsuit.scenario.scenario import Scenario
from followsuit.simulation.record import Record


class RunArrays:
    """The data of a `Result`, whose docstring names them."""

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
