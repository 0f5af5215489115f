"""`followsuit identify`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, open_scenario
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, NoReport, Page
from followsuit.cli.terminal import terminal

LogFile = Annotated[
    Path | None,
    typer.Argument(
        metavar="LOG",
        readable=False,
        help="A CSV file or a ROS bag of angles and torques. Without it, a path to record is written.",
    ),
]
Reach = Annotated[
    float, typer.Option("--reach", metavar="RAD", help="Without a log: how far the path takes each joint.")
]
Duration = Annotated[
    float, typer.Option("--duration", metavar="SECONDS", help="Without a log: how long the path lasts.")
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
    log: LogFile = None,
    agent: WhichAgent = None,
    columns: Columns = None,
    window: Window = None,
    no_network: Annotated[bool, typer.Option("--no-network", help="Fit only inertia and friction.")] = False,
    reach: Reach = 0.5,
    duration: Duration = 30.0,
    changes: Changes = None,
    out: Out = None,
    no_report: NoReport = False,
    figures: Figures = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit an arm's masses, drives and a network to a log. Without a log, write a path to record one on."""
    with terminal(as_json) as term:
        from followsuit.report.identification import sections
        from followsuit.tasks.identifying import identify

        scenario = open_scenario(source, changes)
        if log is None:
            from followsuit.cli.exciting import FILES, write_path
            from followsuit.tasks.exciting import excite

            played = excite(scenario, 1 if agent is None else agent, reach=reach, duration=duration)
            return write_path(term, Output(term, out, played.name, FILES, force), played)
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
        term.show(found.drives())
        term.show(found.summary())
        for label, lines in (("Note", found.notes), ("Warning", found.warnings)):
            for line in lines:
                term.say(f"{label}: {line}")
        path = output.write("model.json", found.save)
        page.write(output, f"{scenario.name}: identification", about, lambda: sections(found))
        # A drive that the scenario states would replace the identified one.
        stated = [key for key in found.drive if dict(scenario.get("plant.drive") or {}).get(key) is not None]
        settings = [f"plant.identified={path.resolve()}", *(f"plant.drive.{key}=" for key in stated)]
        term.say("To make it the arm: " + " ".join(f"--set {shlex.quote(setting)}" for setting in settings))
        term.say(f"To tell only the controller: --set {shlex.quote(f'plant.model={path.resolve()}')}")
