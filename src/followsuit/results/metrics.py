"""What the metrics are called, and what they mean."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from followsuit.display.table import Cell, Table
from followsuit.parameters import Array


class Meaning(NamedTuple):
    title: str
    arm_unit: str
    """Other plants have units of their own, which a scenario does not state."""
    text: str


MEANINGS = {
    "rms_error": Meaning("RMS error", "rad", "RMS tracking error in the window"),
    "sync_error": Meaning("Sync error", "rad", "RMS error about the agents' own mean"),
    "settling_time": Meaning("Settling time", "s", "When all errors enter the band for good"),
    "peak_error": Meaning("Peak error", "rad", "Largest error after first entering the band"),
    "peak_input": Meaning("Peak input", "N m", "Largest input"),
    "input_variation": Meaning("Chattering", "N m/s", "Input's total variation per second"),
    "saturated_share": Meaning("Saturated", "", "Share of ticks at an input limit"),
    "cost": Meaning("Cost", "", "Sum of the agents' costs"),
    "tool_drift": Meaning("Tool drift", "m", "RMS drift of the tools from each other"),
    "missed_deadlines": Meaning("Missed deadlines", "", "Ticks of a live run that ended late"),
}
USUAL = tuple(name for name in MEANINGS if name not in ("tool_drift", "missed_deadlines"))
"""Those that every run has. The tools' drift needs arms with a base, and only a live run has deadlines."""
MAIN = ("rms_error", "settling_time", "peak_input", "input_variation")


def ordered(names: Mapping[str, object]) -> list[str]:
    """The usual metrics in their usual order, then any others."""
    return [*USUAL, *(name for name in names if name not in USUAL)]


def unit(name: str, angular: bool) -> str:
    known = MEANINGS[name].arm_unit if name in MEANINGS else ""
    return known if angular or known == "s" else ""


def title(name: str, angular: bool) -> str:
    """For an axis or a column."""
    text, units = MEANINGS[name].title if name in MEANINGS else name, unit(name, angular)
    return f"{text} ({units})" if units else text


def total(value: float | Array | None) -> float | None:
    """One number for a metric. One that has a value per agent is summed."""
    return None if value is None else float(np.sum(value))


def table(metrics: Mapping[str, float | Array], angular: bool) -> Table:
    rows: list[list[Cell]] = [
        [name, total(metrics.get(name)), unit(name, angular), MEANINGS[name].text if name in MEANINGS else ""]
        for name in ordered(metrics)
    ]
    return Table(["Metric", "Value", "Unit", "Meaning"], rows)
