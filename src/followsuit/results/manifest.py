"""What the manifest of a result file holds, in each version of the format."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, InstanceOf, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from followsuit.options import Options
from followsuit.simulation.record import Failure
from followsuit.simulation.system import Settings

FORMAT, VERSION = "followsuit result", 2


def _real(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "if":
        raise ValueError("It does not hold numbers.")
    return array


Numbers = Annotated[InstanceOf[np.ndarray], AfterValidator(_real)]


class StoredRecord(Options):
    time: Numbers
    states: Numbers
    inputs: Numbers
    leader: Numbers
    signals: dict[str, Numbers]
    metrics: dict[str, Numbers | int | float]
    steps: NonNegativeInt
    failure: Failure | None
    reference: Numbers | None
    local_errors: Numbers | None
    sample_time: PositiveFloat | None
    notes: tuple[str, ...]


class StoredGraph(Options):
    senders: Numbers
    receivers: Numbers
    weights: Numbers
    agents: PositiveInt


class StoredDescription(Options):
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    tracked: PositiveInt
    sliding: tuple[bool, ...]
    graph: StoredGraph
    offsets: Numbers
    laws: tuple[str, ...]
    settings: Settings


class StoredScenario(Options):
    name: str
    tables: dict[str, dict[str, Any]]
    files: dict[str, str]


class Manifest(Options):
    format: str
    version: int
    record: StoredRecord
    layout: StoredDescription

    @model_validator(mode="after")
    def _arrays_fit(self) -> Self:
        record, layout = self.record, self.layout
        agents, states, (samples,) = layout.graph.agents, len(layout.states), record.time.shape
        shapes = [
            (record.states, (agents, states, samples)),
            (record.inputs, (agents, len(layout.inputs), samples)),
            (record.leader, (states, samples)),
            (record.reference, (agents, layout.tracked, samples)),
            (record.local_errors, (agents, states, samples)),
            (layout.offsets, (agents, states)),
            *((values, (agents, *values.shape[1:2], samples)) for values in record.signals.values()),
        ]
        fitting = all(array is None or array.shape == shape for array, shape in shapes)
        cost = np.shape(record.metrics.get("cost", np.zeros(agents)))
        if not fitting or layout.tracked > states or cost != (agents,):
            raise ValueError("The arrays do not fit each other.")
        return self


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest of any earlier version, as this one has it."""
    if manifest["version"] == 1:  # It knew only whether the agents are arms.
        layout = manifest["layout"]
        layout["sliding"] = [False] * min(layout["tracked"], len(layout["states"])) * layout.pop("angular")
    return manifest
