"""The sections of a run's report that draw its signals against time."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from followsuit.display.chart import Axis, Chart, Panel
from followsuit.display.picture import grid
from followsuit.display.table import Cell, Table
from followsuit.display.traces import MOST_LINES
from followsuit.laws.supervision import reason
from followsuit.report.section import Part, Section
from followsuit.results import metrics, pictures, signals
from followsuit.results.result import Result

NAMED_SIGNALS = {
    "weights": ("Weights", "The weights that each agent's law adapts."),
    "surface": ("Surfaces", "Each agent's sliding variable s, which is zero on the surface."),
}
MOST_COLUMNS = 8
"""Of local errors, in the table of agents."""


def signal_sections(result: Result) -> list[Section]:
    def section(title: str, caption: str, panels: list[Panel], *more: Part) -> list[Section]:
        return [Section(title, [grid(title, caption, panels), *more])] if panels else []

    panels = partial(pictures.panels, result)
    errors = "Each output less its target, which is where the agent should be."
    states = "Each agent's outputs and states. Dashed lines show where the agents should be."
    local = "What each agent can measure: its weighted differences from the nodes that it hears."
    spacing = np.median(np.diff(result.time)) if len(result.time) > 1 else 0
    inputs = f"The stored samples, {spacing:.3g} s apart. The metrics also see what lies between them."
    sections = [
        *section("Errors by signal", errors, panels(signals.errors(result)), _agents(result)),
        *section("States", states, panels(signals.states(result))),
        *section("Local errors", local, panels(signals.local_errors(result)), _local_errors(result)),
        *section("Inputs", inputs, panels(signals.inputs(result))),
    ]
    names = [name for name, values in result.signals.items() if values.size]
    if "object_pose" in names:  # The section on carrying has these.
        names = [name for name in names if name not in ("object_pose", "squeeze", "clearance")]
    if "status" in names:
        codes = np.union1d(result.signals["status"], [0, 1])
        if len(codes) <= MOST_LINES:  # else it is a law's own signal of that name
            names = [name for name in names if name not in ("status", "stop")]
            key = Table(
                ["Code", "Meaning"],
                [[f"{code:g}", reason(code)] for code in codes],
                "Codes over 1 are stops.",
            )
            sections += section("Status", "Each agent's status code.", [partial(_status, result, codes)], key)
    for name, (title, caption) in NAMED_SIGNALS.items():
        if name in names:
            sections += section(title, caption, pictures.law_panels(result, name))
    others = panels([signals.of_law(result, name) for name in names if name not in NAMED_SIGNALS])
    caption = (
        "The rest of what the law keeps or shows. Double bars mark the norm of a signal with several rows."
    )
    sections += section("Other signals", caption, others)
    edges: list[Panel] = [partial(pictures.edge_panel, result, name) for name in result.edge_signals]
    return sections + section("Edges", "What the law keeps on each edge, from sender to receiver.", edges)


def _status(result: Result, codes: np.ndarray) -> Chart:
    ticks = [
        (code, f"{code:g} " + {0: "starting", 1: "tracking"}.get(code, "stopped")) for code in codes.tolist()
    ]
    return replace(pictures.time_chart(result, signals.of_law(result, "status")), y=Axis(ticks=ticks))


def _agents(result: Result) -> Table:
    errors, units = result.tracking_errors, result.description.units
    columns = {
        metrics.titled("RMS error", units.position): signals.late_rms(result, errors),
        metrics.titled("Largest error", units.position): abs(errors[..., signals.window_start(result) :]).max(
            axis=(1, 2)
        ),
        metrics.titled("Peak input", units.effort): abs(result.inputs).max(axis=(1, 2), initial=0),
        **({"Cost": np.ravel(result.metrics["cost"])} if "cost" in result.metrics else {}),
    }
    return _by_agent(
        columns, "Tracking errors over the window, and inputs over the whole run, from the stored samples."
    )


def _local_errors(result: Result) -> Table:
    shown = signals.local_errors(result)[: min(len(result.output_labels), MOST_COLUMNS)]
    columns = {
        metrics.titled(each.name, each.unit): signals.late_rms(result, each.values[:, None]) for each in shown
    }
    return _by_agent(columns, "The RMS of each local error over the window, from the stored samples.")


def _by_agent(columns: Mapping[str, np.ndarray], caption: str) -> Table:
    """Every agent of a small network, and those of a large one with the most in the first column."""
    values = np.column_stack(list(columns.values()))
    agents = list(range(len(values)))
    if len(agents) > MOST_LINES:
        agents = np.argsort(-values[:, 0], kind="stable")[:MOST_LINES].tolist()
        caption += f" These {MOST_LINES} agents have the largest {next(iter(columns))}."
    rows: list[list[Cell]] = [[str(k + 1), *values[k].tolist()] for k in agents]
    return Table(["Agent", *columns], rows, caption)
