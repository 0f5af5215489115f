"""`followsuit identify`."""

from pathlib import Path
from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, open_scenario
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, NoReport, Page
from followsuit.cli.terminal import terminal

LogFile = Annotated[
    Path, typer.Argument(metavar="LOG", readable=False, help="A CSV file or a ROS bag of angles and torques.")
]
WhichAgent = Annotated[
    int | None, typer.Option("--agent", metavar="I", help="Whose arm it is, and whose rows of a result.csv.")
]
Columns = Annotated[
    str | None,
    typer.Option("--columns", metavar="A,B,...", help="Titles or numbers of the time, angles and torques."),
]
Window = Annotated[
    float | None, typer.Option("--window", metavar="SECONDS", help="How long each equation averages over.")
]


def identify(
    source: Source,
    log: LogFile,
    agent: WhichAgent = None,
    columns: Columns = None,
    window: Window = None,
    no_network: Annotated[bool, typer.Option("--no-network", help="Fit only inertia and friction.")] = False,
    changes: Changes = None,
    out: Out = None,
    no_report: NoReport = False,
    figures: Figures = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit an arm's inertia, friction and a network to a log, and write model.json and a report."""
    with terminal(as_json) as term:
        from followsuit.report.identification import sections
        from followsuit.tasks.identifying import identify

        scenario = open_scenario(source, changes)
        page = Page(no_report, figures)
        output = Output(term, out, f"{scenario.name}-model", ["model.json", *page.files], force)
        found = identify(
            scenario,
            log,
            agent=agent,
            columns=None if columns is None else columns.split(","),
            window=window,
            network=not no_network,
            progress=term.progress,
        )
        term.data.update(scenario=scenario.name, **found.to_dict())
        about = f"{log.name}: {len(found.log.time):,} samples over {found.log.time[-1]:.4g} s"
        term.say(about)
        term.show(found.estimates())
        term.show(found.summary())
        for label, lines in (("Note", found.notes), ("Warning", found.warnings)):
            for line in lines:
                term.say(f"{label}: {line}")
        path = output.write("model.json", found.save)
        page.write(output, f"{scenario.name}: identification", about, lambda: sections(found))
        term.say(f"To use it: --set plant.model={path.resolve()}")
