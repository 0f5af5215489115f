"""The report of one run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

from followsuit.display.picture import grid
from followsuit.display.text import number
from followsuit.errors import ScenarioError
from followsuit.phrases import count
from followsuit.report.animation import animation
from followsuit.report.conclusion import conclusion, description
from followsuit.report.graph import graph_section
from followsuit.report.page import figure_files, write_page
from followsuit.report.section import Headline, Listing, Part, Section
from followsuit.report.signal_sections import signal_sections
from followsuit.results import metrics, pictures, signals
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario

PARTICULAR = ("clearance", "squeeze", "object_error")
"""Metrics that few runs have, and that those runs are made for."""
LONGEST_LISTING = 20_000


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

    `width` is in inches, or is text such as "8.8cm". `labels` replaces titles, axis labels and legend
    entries, as in {"q1": "$q_1$", "agent 1": "left arm"}.
    """
    files = figure_files(report_sections(result), format, width, labels)
    return [picture.save(Path(folder) / name) for name, picture in files.items()]


def report_sections(result: Result, extra: Sequence[Section] = ()) -> list[Section]:
    system = None
    with suppress(ScenarioError):  # a reopened result lacks the Python objects of its scenario
        system = result.scenario.system
    sections = [_summary(result), graph_section(result.description.graph, len(result.leaders), system)]
    if len(result.time) > 1 and system and system.carried:
        from followsuit.report import carrying

        sections.insert(1, carrying.section(result, system, system.carried))
    elif len(result.time) > 1:
        sections.append(Section("Motion", [animation(result, system), *_plane(result)]))
    if len(result.time):
        sections += signal_sections(result)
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
    particular = [*(name for name in PARTICULAR if name in result.metrics), *metrics.own(result.metrics)]
    parts = [
        *conclusion(result),
        Headline([_headline(result, name) for name in (*metrics.MAIN, *particular[:4])]),
    ]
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
    if name not in metrics.MEANINGS:
        return name, shown, result.description.metrics.get(name, "")
    remarks |= {each: metrics.MEANINGS[each].text.lower() for each in PARTICULAR}
    return metrics.MEANINGS[name].title, shown, remarks.get(name, window)


def _plane(result: Result) -> list[Part]:
    plane = signals.plane(result)
    by_row = {signal.row: signal for signal in signals.states(result)}
    if len(plane.rows) < 2 or not by_row.keys() >= set(plane.rows):
        return []
    name, (x, y) = "paths" if plane.spatial else "phase plane", (by_row[row] for row in plane.rows)
    caption = f"The {name}: {y.name} against {x.name}. A dot marks where each agent ends."
    return [grid(name, caption, [partial(pictures.plane_chart, result, x, y)], 4.4)]
