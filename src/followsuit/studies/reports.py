"""The sections of each study's report, for `report.page.write_page` and `save_figures`."""

from followsuit.display.table import Table
from followsuit.display.text import number
from followsuit.phrases import count
from followsuit.report.html import scenario_listing
from followsuit.report.section import Alert, Headline, Part, Section
from followsuit.results import metrics
from followsuit.studies import sweep_pictures
from followsuit.studies.comparison import Comparison
from followsuit.studies.runs import Sweep
from followsuit.studies.tuning import Tuning


def sweep_sections(runs: Sweep, metric: str = "rms_error") -> list[Section]:
    low, middle, high = map(number, runs.quantiles(metric))
    title, worst = metrics.title(metric, runs.angular), runs.worst_run(metric)
    figures = [
        ("Runs", f"{len(runs):,}", f"{count(runs.plan.repeats, 'seed')}, from {runs.plan.seed}"),
        ("Failed", f"{runs.failed.sum():,}", f"{runs.diverged.sum():,} diverged"),
        (f"Median {title}", middle, f"5 to 95%: {low} to {high}"),
        (f"Worst {title}", number(runs.totals(metric)[worst]), f"run {worst}"),
    ]
    summary: list[Part] = [Headline(figures), Alert(runs.verdict()) if runs.failed.any() else runs.verdict()]
    if runs.curves:
        summary.append(sweep_pictures.errors(runs))
    sections = [
        Section("Summary", [*summary, runs.summary()]),
        Section("Histograms", [sweep_pictures.histograms(runs, metric)]),
    ]
    if varied := sweep_pictures.factors(runs):
        maps = [sweep_pictures.heat_maps(runs, metric, *varied[:2])] if len(varied) > 1 else []
        sections.append(Section("Effects", [sweep_pictures.effects(runs, metric, varied), *maps]))
    changes = Table(
        ["Key", "Value"], [[key, str(value)[:200]] for key, value in runs.plan.changes(worst).items()]
    )
    listing = scenario_listing(runs.scenario(worst))
    return [*sections, Section("Worst case", [describe_run(runs, worst, metric), changes, listing])]


def describe_run(runs: Sweep, run: int, metric: str) -> str:
    if runs.diverged[run]:
        who = f"agent {agent}" if (agent := runs.failure_agent[run]) else "the leader"
        return f"The worst is run {run}, in which {who} diverged at t = {runs.failure_time[run]:.4g} s."
    return f"The worst is run {run}, with {metric} {number(runs.totals(metric)[run])}."


def comparison_sections(comparison: Comparison) -> list[Section]:
    sections = [
        Section("Summary", [comparison.summary(), comparison.errors()]),
        Section("Signals", [comparison.signals()]),
    ]
    if any(len(runs) > 1 for runs in comparison.sweeps.values()):
        sections.append(Section("Spread", [comparison.spread()]))
    listings = [scenario_listing(result.scenario, name) for name, result in comparison.results.items()]
    return [*sections, Section("Scenarios", listings)]


def tuning_sections(tuning: Tuning) -> list[Section]:
    verdict = tuning.verdict() if tuning.holds else Alert(tuning.verdict())
    return [
        Section("Summary", [verdict, tuning.summary(), tuning.picture()]),
        Section("Options", [tuning.changes(), scenario_listing(tuning.scenario, "The tuned scenario")]),
    ]
