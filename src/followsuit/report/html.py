"""The report of one run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from followsuit.display.chart import Axis, Chart, Panel
from followsuit.display.picture import grid
from followsuit.display.table import Cell, Table
from followsuit.display.text import number
from followsuit.display.traces import MOST_LINES
from followsuit.errors import ScenarioError
from followsuit.laws.supervision import reason
from followsuit.phrases import count
from followsuit.report.animation import animation
from followsuit.report.conclusion import conclusion, description
from followsuit.report.graph import graph_section
from followsuit.report.page import figure_files, write_page
from followsuit.report.section import Headline, Listing, Part, Section
from followsuit.results import metrics, pictures, signals
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario

NAMED_SIGNALS = {
    "weights": ("Weights", "The weights that each agent's law adapts."),
    "surface": ("Surfaces", "Each agent's sliding variable s, which is zero on the surface."),
}
LONGEST_LISTING = 20_000
MOST_COLUMNS = 8
"""Of local errors, in the table of agents."""


def write_report(result: Result, path: str | PathLike[str], sections: Sequence[Section] = ()) -> Path:
    """Write one HTML file that opens offline. `sections` follow those of the run."""
    name, found = result.scenario.name, report_sections(result, sections)
    return write_page(path, name, found, subtitle=subtitle(result), description=description(result))


def write_figures(
    result: Result,
    folder: str | PathLike[str],
    format: str = "pdf",
    *,
    width: float | str | None = None,
    labels: Mapping[str, str] | None = None,
) -> list[Path]:
    """Write each figure of the report into `folder`, as PDF, SVG or PNG.

    `width` is in inches, or is text such as "8.8cm". `labels` replaces titles, axis labels and legend entries,
    as in {"q1": "$q_1$", "agent 1": "left arm"}.
    """
    files = figure_files(report_sections(result), format, width, labels)
    return [picture.save(Path(folder) / name) for name, picture in files.items()]


def report_sections(result: Result, extra: Sequence[Section] = ()) -> list[Section]:
    system = None
    with suppress(ScenarioError):  # a reopened result lacks the Python objects of its scenario
        system = result.scenario.system
    sections = [_summary(result), graph_section(result.description.graph, system.phases if system else ())]
    if len(result.time) > 1:
        sections.append(Section("Motion", [animation(result, system), *_plane(result)]))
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
    parts = [*conclusion(result), Headline([_headline(result, name) for name in metrics.MAIN])]
    parts += result.record.notes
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


def _plane(result: Result) -> list[Part]:
    plane, names = signals.plane(result), result.error_labels
    by_row = {signal.row: signal for signal in signals.states(result)}
    if len(plane.rows) < 2 or not by_row.keys() >= set(plane.rows):
        return []
    name, x, y = "paths" if plane.spatial else "phase plane", *(by_row[row] for row in plane.rows)
    caption = f"The {name}: {names[plane.rows[1]]} against {names[plane.rows[0]]}. A dot marks where each agent ends."
    return [grid(name, caption, [partial(pictures.plane_chart, result, x, y)], 4.4)]


def _signals(result: Result) -> list[Section]:
    def section(title: str, caption: str, panels: list[Panel], *more: Part) -> list[Section]:
        return [Section(title, [grid(title, caption, panels), *more])] if panels else []

    panels = partial(pictures.panels, result)
    errors = "Each output less its target, which is where the agent should be."
    states = (
        "Each agent's outputs and states. The leader is dashed, and so is an agent's target if that differs."
    )
    local = "What each agent can measure: its weighted differences from the nodes that it hears, less their offsets."
    spacing = np.median(np.diff(result.time)) if len(result.time) > 1 else 0
    inputs = f"The stored samples, {spacing:.3g} s apart. The metrics also see what lies between them."
    sections = [
        *section("Errors by signal", errors, panels(signals.errors(result)), _agents(result)),
        *section("States", states, panels(signals.states(result))),
        *section("Local errors", local, panels(signals.local_errors(result)), _local_errors(result)),
        *section("Inputs", inputs, panels(signals.inputs(result))),
    ]
    names = [name for name, values in result.signals.items() if values.size]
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
    return sections + section("Other signals", caption, others)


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
