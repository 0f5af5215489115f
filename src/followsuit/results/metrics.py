"""What the metrics are called, and what they mean."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np

from followsuit.display.table import Cell, Table
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import quote, suggest
from followsuit.plants.plant import Units
from followsuit.simulation.system import System


class Meaning(NamedTuple):
    title: str
    unit: str
    """In terms of the fields of `Units`."""
    text: str


MEANINGS = {
    "rms_error": Meaning("RMS error", "{position}", "RMS tracking error in the window"),
    "sync_error": Meaning("Sync error", "{position}", "RMS error about the agents' own mean"),
    "settling_time": Meaning("Settling time", "s", "When all errors enter the band for good"),
    "peak_error": Meaning("Peak error", "{position}", "Largest error after first entering the band"),
    "peak_input": Meaning("Peak input", "{effort}", "Largest input"),
    "input_variation": Meaning("Chattering", "{effort_rate}", "Input's total variation per second"),
    "saturated_share": Meaning("Saturated", "", "Share of ticks at an input limit"),
    "cost": Meaning("Cost", "", "Sum of the agents' costs"),
    "messages": Meaning("Messages", "", "Messages that the agents sent"),
    "clearance": Meaning("Clearance", "m", "Least distance between two agents, or from an arm to anything"),
    "tool_drift": Meaning("Tool drift", "m", "RMS drift of the tools from each other"),
    "squeeze": Meaning("Squeeze", "N", "Largest internal force on the object"),
    "object_error": Meaning("Object error", "m", "Object's largest distance from its path in the window"),
    "missed_deadlines": Meaning("Missed deadlines", "", "Ticks of a live run that ended late"),
}
NEEDS = {
    "saturated_share": "a limit on the inputs: set plant.input_limit, or an arm's plant.torque_limit",
    "messages": "sampled feedback: set simulation.sample_time",
    "clearance": "an [object], or [nearby] and two agents that come within its range",
    "tool_drift": "arms with a plant.base",
    "squeeze": "an [object]",
    "object_error": "an [object]",
    "missed_deadlines": "a live run",
}
USUAL = tuple(name for name in MEANINGS if name not in NEEDS)
"""Those that every run has."""
MAIN = ("rms_error", "settling_time", "peak_input", "input_variation")
COMPARED = (*MAIN, "cost")


def ordered(names: Mapping[str, object]) -> list[str]:
    """The usual metrics and those of `names`: the built-in ones in their order, then the scenario's own."""
    return [*(name for name in MEANINGS if name in USUAL or name in names), *own(names)]


def own(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in MEANINGS]


def unit(name: str, units: Units) -> str:
    return MEANINGS[name].unit.format(**units._asdict()) if name in MEANINGS else ""


def titled(text: str, unit: str) -> str:
    """For an axis or a column."""
    return f"{text} ({unit})" if unit else text


def title(name: str, units: Units) -> str:
    return titled(MEANINGS[name].title if name in MEANINGS else name, unit(name, units))


def total(value: float | Array | None) -> float | None:
    """One number for a metric. One that has a value per agent is summed."""
    return None if value is None else float(np.sum(value))


def table(metrics: Mapping[str, float | Array], units: Units, meanings: Mapping[str, str]) -> Table:
    """`meanings` describes the scenario's own metrics."""
    texts = {**meanings, **{name: meaning.text for name, meaning in MEANINGS.items()}}
    rows: list[list[Cell]] = [
        [name, total(metrics.get(name)), unit(name, units), texts.get(name, "")]
        for name in ordered({**meanings, **metrics})
    ]
    return Table(["Metric", "Value", "Unit", "Meaning"], rows)


def check_metric(name: str, known: Collection[str]) -> None:
    if callable(name):
        fix = 'Write it as an expression, as in metrics={"own": {"rms": "x1"}}, and pass its name.'
        raise ScenarioError("metric", "A function cannot serve as a metric.", fix)
    if isinstance(name, str) and name in NEEDS and name not in known:
        raise ScenarioError("metric", f"These runs have no {name}.", f"It needs {NEEDS[name]}.")
    if not isinstance(name, str) or name not in known:
        raise ScenarioError("metric", f"There is no metric {quote(name)}.", suggest(name, known))


def known_to(system: System) -> list[str]:
    """The metrics that a run of this system may have."""
    return [*MEANINGS, *(metric.name for metric in system.metrics)]


def check_limits(limits: Mapping[str, float], system: System) -> None:
    for name, most in limits.items():
        check_metric(name, known_to(system))
        least, fix = (0, "Use a number, not below zero.") if name in MEANINGS else (-np.inf, "Use a number.")
        if not (isinstance(most, Real) and float(most) >= least):
            raise ScenarioError("limits", f"That of {name} is {quote(most)}.", fix)
