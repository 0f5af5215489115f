"""The report of a sweep."""

import numpy as np

from followsuit.display.table import Table
from followsuit.display.text import number
from followsuit.phrases import count
from followsuit.report.html import scenario_listing
from followsuit.report.section import Conclusion, Headline, Part, Section
from followsuit.results import metrics
from followsuit.studies.sweeps import pictures
from followsuit.studies.sweeps.runs import Runs


def sections(runs: Runs, metric: str = "rms_error") -> list[Section]:
    low, middle, high = map(number, runs.quantiles(metric))
    title, worst = metrics.title(metric, runs.units), runs.worst_run(metric)
    figures = [
        ("Runs", f"{len(runs):,}", f"{count(runs.plan.repeats, 'seed')}, from {runs.plan.seed}"),
        ("Failed", f"{runs.failed.sum():,}", f"{runs.diverged.sum():,} diverged"),
        (f"Median {title}", middle, f"5 to 95%: {low} to {high}"),
        (f"Worst {title}", number(runs.totals(metric)[worst]), f"run {worst}"),
    ]
    settled = int(np.isfinite(runs.totals("settling_time")).sum())
    band = f"{runs.plan.base.system.settings.settling_band:g} {runs.units.position}".strip()
    settling = f"{count(settled, 'run') if settled else 'No run'} settled to within {band}."
    text = " ".join([runs.verdict(), settling, describe_run(runs, worst, metric)])
    summary: list[Part] = [Conclusion(text, bool(settled) and not runs.failed.any()), Headline(figures)]
    if runs.curves:
        summary.append(pictures.errors(runs))
    found = [Section("Summary", [*summary, runs.summary()])]
    if runs.diverged.all():  # There is nothing to draw.
        varied = []
    else:
        found.append(Section("Histograms", [pictures.histograms(runs, metric)]))
        varied = pictures.factors(runs) * bool(np.isfinite(runs.totals(metric)).any())
    if varied:
        maps = [pictures.heat_maps(runs, metric, *varied[:2])] if len(varied) > 1 else []
        found.append(Section("Effects", [pictures.effects(runs, metric, varied), *maps]))
    changes = Table(
        ["Key", "Value"], [[key, str(value)[:200]] for key, value in runs.plan.changes(worst).items()]
    )
    listing = scenario_listing(runs.scenario(worst))
    return [*found, Section("Worst case", [describe_run(runs, worst, metric), changes, listing])]


def describe_run(runs: Runs, run: int, metric: str) -> str:
    if runs.diverged[run]:
        who = f"agent {agent}" if (agent := runs.failure_agent[run]) else "the leader"
        return f"The worst is run {run}, in which {who} diverged at t = {runs.failure_time[run]:.4g} s."
    return f"The worst is run {run}, with {metric} {number(runs.totals(metric)[run])}."
