"""The report of a tuning."""

from followsuit.report.html import scenario_listing
from followsuit.report.section import Conclusion, Section
from followsuit.studies.tunings.outcome import Tuning


def sections(tuning: Tuning) -> list[Section]:
    verdict = Conclusion(tuning.verdict(), tuning.holds)
    return [
        Section("Summary", [verdict, tuning.summary(), tuning.picture()]),
        Section("Options", [tuning.changes(), scenario_listing(tuning.scenario, "The tuned scenario")]),
    ]
