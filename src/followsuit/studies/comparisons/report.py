"""The report of a comparison."""

from followsuit.report.html import scenario_listing
from followsuit.report.section import Conclusion, Section
from followsuit.studies.comparisons import pictures
from followsuit.studies.comparisons.outcome import Comparison


def sections(comparison: Comparison) -> list[Section]:
    found = [
        Section(
            "Summary", [Conclusion(comparison.verdict()), comparison.summary(), pictures.errors(comparison)]
        ),
        Section("Signals", [pictures.signals(comparison)]),
    ]
    if any(len(runs) > 1 for runs in comparison.sweeps.values()):
        found.append(Section("Spread", [pictures.spread(comparison)]))
    listings = [scenario_listing(result.scenario, name) for name, result in comparison.results.items()]
    return [*found, Section("Scenarios", listings)]
