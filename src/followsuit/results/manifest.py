"""What the manifest of a result file holds, in each version of the format."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, InstanceOf, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from followsuit.options import Options
from followsuit.plants.plant import Units
from followsuit.simulation.record import Failure
from followsuit.simulation.system import Settings

FORMAT, VERSION = "followsuit result", 3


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
    shared: Numbers | None
    edge_signals: dict[str, Numbers]
    leaders: Numbers | None
    sample_time: PositiveFloat | None
    notes: tuple[str, ...]
    alerts: tuple[str, ...] = ()


class StoredGraph(Options):
    senders: Numbers
    receivers: Numbers
    weights: Numbers
    agents: PositiveInt


class StoredDescription(Options):
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    shared: tuple[str, ...]
    outputs: tuple[str, ...]
    angles: tuple[NonNegativeInt, ...]
    units: Units
    graph: StoredGraph
    offsets: Numbers
    laws: tuple[str, ...]
    metrics: dict[str, str]
    settings: Settings


class StoredScenario(Options):
    name: str
    tables: dict[str, dict[str, Any]]
    files: dict[str, str]
    description: str = ""


class Manifest(Options):
    format: str
    version: int
    record: StoredRecord
    layout: StoredDescription

    @model_validator(mode="after")
    def _arrays_fit(self) -> Self:
        record, layout = self.record, self.layout
        agents, states, (samples,) = layout.graph.agents, len(layout.states), record.time.shape
        shared, outputs, edges = len(layout.shared), len(layout.outputs), layout.graph.weights.size
        leaders = 0 if record.leaders is None else record.leaders.shape[0]
        shapes = [
            (record.states, (agents, states, samples)),
            (record.inputs, (agents, len(layout.inputs), samples)),
            (record.leader, (shared, samples)),
            (record.leaders, (leaders, shared, samples)),
            (record.reference, (agents, outputs, samples)),
            (record.local_errors, (agents, shared, samples)),
            (record.shared, (agents, shared, samples)),
            (layout.offsets, (agents, shared)),
            *((values, (agents, *values.shape[1:2], samples)) for values in record.signals.values()),
            *((values, (edges, *values.shape[1:2], samples)) for values in record.edge_signals.values()),
        ]
        fitting = all(array is None or array.shape == shape for array, shape in shapes)
        cost = np.shape(record.metrics.get("cost", np.zeros(agents)))
        rows = 0 < outputs <= shared and max(layout.angles, default=0) < shared
        if not (fitting and rows) or (record.shared is None and shared > states) or cost != (agents,):
            raise ValueError("The arrays do not fit each other.")
        return self


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest of any earlier version, as this one has it."""
    layout = manifest["layout"]
    if manifest["version"] == 1:  # It knew only whether the agents are arms.
        layout["sliding"] = [False] * min(layout["tracked"], len(layout["states"])) * layout.pop("angular")
    if manifest["version"] <= 2:  # The outputs were the leading states.
        states, tracked, sliding = layout["states"], layout.pop("tracked"), layout.pop("sliding")
        if not 0 < tracked <= len(states):
            raise ValueError("The arrays do not fit each other.")
        layout |= {"shared": states, "outputs": states[:tracked], "angles": [], "metrics": {}}
        layout["units"] = Units.of_joints(sliding)
        manifest["record"] |= {"shared": None, "edge_signals": {}, "leaders": None}
    return manifest
