"""The report of one run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from followsuit.display.chart import Panel
from followsuit.display.picture import grid
from followsuit.display.table import Cell, Table
from followsuit.display.text import number
from followsuit.display.traces import MOST_LINES
from followsuit.errors import ScenarioError
from followsuit.phrases import count
from followsuit.report.animation import animation
from followsuit.report.graph import graph_section
from followsuit.report.page import write_page
from followsuit.report.section import Alert, Headline, Listing, Part, Section
from followsuit.results import metrics, pictures
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario

NAMED_SIGNALS = {
    "weights": ("Weights", "The weights that each agent's law adapts."),
    "surface": ("Surfaces", "Each agent's sliding variable s, which is zero on the surface."),
}
LONGEST_LISTING = 20_000
CLOSE_UP = 120
"""Samples: few enough to tell apart, so that chattering shows beside a large first transient."""


def write_report(result: Result, path: str | PathLike[str], sections: Sequence[Section] = ()) -> Path:
    """Write one HTML file that opens offline. `sections` follow those of the run."""
    return write_page(
        path, result.scenario.name, report_sections(result, sections), subtitle=subtitle(result)
    )


def report_sections(result: Result, extra: Sequence[Section] = ()) -> list[Section]:
    system = None
    with suppress(ScenarioError):  # a reopened result lacks the Python objects of its scenario
        system = result.scenario.system
    sections = [_summary(result), graph_section(result.description.graph, system.phases if system else ())]
    if len(result.time) > 1:
        sections.append(Section("Motion", [animation(result, system)]))
    if len(result.time):
        sections += _signals(result)
    return [*sections, *extra, Section("Scenario", [scenario_listing(result.scenario)])]


def scenario_listing(scenario: Scenario, title: str = "Show it as TOML") -> Listing:
    text = scenario.to_toml()
    if len(text) > LONGEST_LISTING:
        text = f"{text[:LONGEST_LISTING]}\n… and {len(text) - LONGEST_LISTING:,} more characters"
    return Listing(title, text)


def subtitle(result: Result) -> str:
    description, tick = result.description, result.record.sample_time
    feedback = "continuous feedback" if tick is None else f"sampled at {number(1 / tick)} Hz"
    agents, duration = count(len(result.states), "agent"), f"{description.settings.duration:g} s"
    return " · ".join(
        [agents, ", ".join(description.laws), duration, feedback, f"seed {description.settings.seed}"]
    )


def _summary(result: Result) -> Section:
    parts: list[Part] = []
    if result.failure:
        parts.append(Alert(f"{result.failure.message} Everything below stops there."))
    parts.append(Headline([_headline(result, name) for name in metrics.MAIN]))
    parts += result.notes
    if len(result.time):
        parts.append(pictures.tracking(result))
    return Section("Summary", [*parts, result.summary()])


def _headline(result: Result, name: str) -> tuple[str, str, str]:
    settings, value = result.description.settings, metrics.total(result.metrics.get(name))
    remarks = {"settling_time": f"to within {settings.settling_band:g}", "peak_input": "of any agent"}
    shown = f"{number(value)} {metrics.unit(name, result.description.units)}"
    if value is None:
        shown = "never" if name == "settling_time" else "-"
    window = "up to the failure" if result.failure else f"from {result.description.settings.window:.4g} s on"
    return metrics.MEANINGS[name].title, shown, remarks.get(name, window)


def _signals(result: Result) -> list[Section]:
    def section(title: str, caption: str, panels: list[Panel], *more: Part) -> list[Section]:
        return [Section(title, [grid(title, caption, panels), *more])] if panels else []

    unit = result.description.units.position
    states = f"Each joint's position in {unit}, and its rate per second." if unit else "Each agent's state."
    errors = "What each agent can measure: its weighted differences from the nodes that it hears."
    spacing = np.median(np.diff(result.time)) if len(result.time) > 1 else 0
    inputs = f"The stored samples, {spacing:.3g} s apart. The metrics also see what lies between them."
    close = pictures.panels(result, result.input_labels, result.inputs[..., -CLOSE_UP:])
    long = len(result.time) > 4 * CLOSE_UP
    ending = [grid("inputs-close-up", "The end of the run, close up.", close)] * long
    sections = [
        *section("States", f"{states} The leader is dashed.", pictures.state_panels(result)),
        *section("Local errors", errors, pictures.local_error_panels(result), _agents(result)),
        *section("Inputs", inputs, pictures.panels(result, result.input_labels, result.inputs), *ending),
    ]
    names = [name for name, values in result.signals.items() if values.size]
    for name, (title, caption) in NAMED_SIGNALS.items():
        if name in names:
            sections += section(title, caption, pictures.signal_panels(result, name))
    others: list[Panel] = [partial(pictures.signal_panel, result, n) for n in names if n not in NAMED_SIGNALS]
    return sections + section("Other signals", "The rest of what the law keeps or shows.", others)


def _agents(result: Result) -> Table:
    """Every agent of a small network, and the worst of a large one."""
    few = len(result.states) <= MOST_LINES
    agents = range(len(result.states)) if few else pictures.worst_agents(result)[:MOST_LINES]
    late, cost = pictures.late_errors(result), np.ravel(result.metrics.get("cost", ()))
    rows: list[list[Cell]] = [
        [str(k + 1), late[k], abs(result.inputs[k]).max(initial=0), cost[k] if len(cost) else None]
        for k in agents
    ]
    caption = "Errors and inputs here are from the stored samples."
    header = ["Agent", "RMS tracking error", "Peak input", "Cost"]
    return Table(
        header, rows, caption if few else f"The {MOST_LINES} agents with the largest error. {caption}"
    )
