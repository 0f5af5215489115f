"""`followsuit verify`."""

from pathlib import Path
from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, Threads, open_scenario, parse_value
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, NoReport, Page
from followsuit.cli.terminal import terminal


def verify(
    source: Source,
    changes: Changes = None,
    policy: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A saved policy, in place of the scenario's controller."),
    ] = None,
    agent: Annotated[
        list[int] | None, typer.Option(metavar="I", help="Measure the Nash gap of these agents only.")
    ] = None,
    starts: Annotated[
        int | None, typer.Option(metavar="N", help="How many starts a gap is measured on.")
    ] = None,
    ideal: Annotated[
        str | None,
        typer.Option(
            metavar="MATRIX", help="P of the ideal value e'Pe, for the bounds on a critic's errors."
        ),
    ] = None,
    out: Out = None,
    no_report: NoReport = False,
    figures: Figures = None,
    threads: Threads = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure each agent's cost, Nash gap, HJ residual and ultimate bounds."""
    with terminal(as_json) as term:
        from followsuit.report import verification
        from followsuit.scenario.outline import headline
        from followsuit.tasks.learning import load_policy, verify

        scenario = open_scenario(source, changes)
        page = Page(no_report, figures, "verification")
        output = Output(term, out, scenario.name, page.files, force)
        term.say(headline(scenario))
        found = verify(
            scenario,
            load_policy(policy, scenario) if policy else None,
            ideal=parse_value(ideal, "--ideal") if ideal else None,
            agents=agent or None,
            starts=starts,
            threads=threads,
            progress=term.progress,
        )
        term.data.update(scenario=scenario.name, **found.to_dict())
        for table in verification.tables(found):
            term.show(table)
        for line in verification.findings(found):
            term.say(line)
        page.write(
            output,
            f"{scenario.name}: verification",
            "",
            lambda: verification.sections(found),
            scenario.description,
        )
