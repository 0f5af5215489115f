"""A run's signals by name, each with its unit and with what it should be."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followsuit.parameters import Array
from followsuit.results.arrays import RunArrays

COORDINATE = re.compile(r"(p|pos|position)?_?[xyz]|north|east", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Signal:
    """One quantity of every agent."""

    name: str
    values: Array
    """(agent, time)"""
    unit: str = ""
    row: int | None = None
    """Its place among the shared signals, if it is one of them and so has leaders and targets."""


class Plane(NamedTuple):
    """The one or two shared signals in which the agents' motion is best seen."""

    rows: list[int]
    spatial: bool
    """Whether they are coordinates of a place, which share one scale."""


def size(values: Array) -> Array:
    """The Euclidean norm over the signals, (agent, time), even of numbers whose squares overflow."""
    with np.errstate(over="ignore"):
        norm = np.sqrt(np.einsum("ast,ast->at", values, values))
    return norm if np.isfinite(norm).all() else np.minimum(np.hypot.reduce(values, axis=1, initial=0), 1e300)


def late_rms(result: RunArrays, values: Array) -> Array:
    """Each agent's RMS of (agent, signal, time) over the samples in the window, or the last if none is."""
    late = values[:, :, window_start(result) :].reshape(len(values), -1, 1)
    return size(late)[:, 0] / np.sqrt(late.shape[1])


def window_start(result: RunArrays) -> int:
    return min(int(np.searchsorted(result.time, result.description.settings.window)), len(result.time) - 1)


def worst_agents(result: RunArrays) -> list[int]:
    """Counted from zero, the largest late error first."""
    return np.argsort(-late_rms(result, result.tracking_errors), kind="stable").tolist()


def unit(result: RunArrays, row: int) -> str:
    """Of a shared signal. Only arms know theirs, and what follows their positions are the rates."""
    position = result.description.units.position
    return (
        " or ".join(f"{u}/s" for u in position.split(" or ") if u)
        if row >= len(result.output_labels)
        else position
    )


def leaders(result: RunArrays) -> dict[str, Array]:
    """Each (shared signal, time), by its label. With no leader, the agents' mean takes its place."""
    if len(result.leaders) > 1:
        return {f"leader {k}": rows for k, rows in enumerate(result.leaders, 1)}
    return {"leader" if len(result.leaders) else "mean": result.leader}


def targets(result: RunArrays, row: int) -> Array | None:
    """(agent, time): where a shared signal should be. That is not stored for the rate of a moving offset."""
    reference, own = result.record.reference, result.description
    if row in own.angles and row < len(own.outputs):  # in the turn that the agent is in
        return result.outputs[:, row] - result.tracking_errors[:, row]
    if reference is None:
        return result.leader[row] + own.offsets[:, row, None]
    return reference[:, row] if row < len(own.outputs) else None


def states(result: RunArrays) -> list[Signal]:
    """The shared signals that are outputs or states, and then the other states."""
    shared = {name: row for row, name in enumerate(result.error_labels)}
    values = dict(zip(result.output_labels, result.outputs.swapaxes(0, 1), strict=True))
    values |= {name: result.states[:, k] for k, name in enumerate(result.state_labels) if name not in values}
    return [
        Signal(name, rows) if (k := shared.get(name)) is None else Signal(name, rows, unit(result, k), k)
        for name, rows in values.items()
    ]


def inputs(result: RunArrays) -> list[Signal]:
    effort = result.description.units.effort
    return [Signal(name, result.inputs[:, k], effort) for k, name in enumerate(result.input_labels)]


def errors(result: RunArrays) -> list[Signal]:
    named = enumerate(result.output_labels)
    return [Signal(f"error_{name}", result.tracking_errors[:, k], unit(result, k)) for k, name in named]


def local_errors(result: RunArrays) -> list[Signal]:
    named = enumerate(result.error_labels)
    return [Signal(f"e_{name}", result.local_errors[:, k], unit(result, k)) for k, name in named]


def of_law(result: RunArrays, name: str) -> Signal:
    """A law's signal if it is one number, and else its norm."""
    values = result.signals[name]
    return Signal(name, values[:, 0]) if values.shape[1] == 1 else Signal(f"‖{name}‖", size(values))


def plane(result: RunArrays) -> Plane:
    """That of `nearby.position`, of outputs named like coordinates or of the formation, or the first two."""
    outputs, own = result.output_labels, result.description
    places = (
        own.offsets[:, : len(outputs), None] if result.record.reference is None else result.record.reference
    )
    spread = np.ptp(places, axis=0).max(axis=1, initial=0) if len(places) > 1 else np.zeros(len(outputs))
    placed = result.scenario.to_dict()["tables"].get("nearby", {}).get("position")
    rows = [k for k, name in enumerate(outputs) if (name in placed if placed else COORDINATE.fullmatch(name))]
    if len(rows) < 2:
        rows = (
            [] if own.units.position else [k for k in np.flatnonzero(spread).tolist() if k not in own.angles]
        )
    if rows:
        return Plane(sorted(sorted(rows, key=lambda row: -spread[row])[:2]), True)
    rate = len(outputs) if len(own.shared) > len(outputs) else 1
    return Plane([0, rate][: len(own.shared)], False)
