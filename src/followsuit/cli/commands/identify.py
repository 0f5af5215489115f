"""`followsuit identify`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, open_scenario
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, NoReport, Page
from followsuit.cli.terminal import terminal
from followsuit.phrases import listing

LogFiles = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[LOG]...",
        readable=False,
        help="CSV files, ROS bags or results: one, or one for each agent. Without any, an arm gets a path.",
    ),
]
Reach = Annotated[
    float, typer.Option("--reach", metavar="RAD", help="Without a log: how far the path takes each joint.")
]
Duration = Annotated[
    float, typer.Option("--duration", metavar="SECONDS", help="Without a log: how long the path lasts.")
]
WhichAgent = Annotated[
    int | None, typer.Option("--agent", metavar="I", help="The one agent whose log is used.")
]
Columns = Annotated[
    str | None,
    typer.Option("--columns", metavar="A,B,...", help="Titles or numbers of the time, states and inputs."),
]
Window = Annotated[
    float | None, typer.Option("--window", metavar="SECONDS", help="How long each equation averages over.")
]


def identify(
    source: Source,
    logs: LogFiles = None,
    agent: WhichAgent = None,
    columns: Columns = None,
    window: Window = None,
    no_network: Annotated[bool, typer.Option("--no-network", help="Fit no network and no rules.")] = False,
    reach: Reach = 0.5,
    duration: Duration = 30.0,
    changes: Changes = None,
    out: Out = None,
    no_report: NoReport = False,
    figures: Figures = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit a model of the plant to logs. Without a log, write a path on which an arm can record one."""
    with terminal(as_json) as term:
        from followsuit.identification.outcome import Identification
        from followsuit.report import identification, plant_identification
        from followsuit.tasks.identifying import identify

        scenario = open_scenario(source, changes)
        if not logs:
            from followsuit.cli.exciting import FILES, write_path
            from followsuit.tasks.exciting import excite

            played = excite(scenario, 1 if agent is None else agent, reach=reach, duration=duration)
            return write_path(term, Output(term, out, played.name, FILES, force), played)
        page = Page(no_report, figures)
        output = Output(term, out, f"{scenario.name}-model", ["model.json", *page.files], force)
        found = identify(
            scenario,
            logs,
            agent=agent,
            columns=None if columns is None else columns.split(","),
            window=window,
            network=not no_network,
            progress=term.progress,
        )
        term.data.update(scenario=scenario.name, **found.to_dict())
        if isinstance(found, Identification):
            used, sections = [found.log], partial(identification.sections, found)
            tables = [found.estimates(), found.drives(), found.summary()]
            # A drive that the scenario states would replace the identified one.
            stated = [
                key for key in found.drive if dict(scenario.get("plant.drive") or {}).get(key) is not None
            ]
        else:
            used, sections = found.logs, partial(plant_identification.sections, found)
            tables, stated = [found.terms(), found.summary()], []
        samples, seconds = sum(len(log.time) for log in used), sum(log.time[-1] for log in used)
        about = f"{listing(log.name for log in logs)}: {samples:,} samples over {seconds:.4g} s"
        term.say(about)
        for table in tables:
            term.show(table)
        for label, lines in (("Note", found.notes), ("Warning", found.warnings)):
            for line in lines:
                term.say(f"{label}: {line}")
        path = output.write("model.json", found.save)
        page.write(output, f"{scenario.name}: identification", about, sections, scenario.description)
        settings = [f"plant.identified={path.resolve()}", *(f"plant.drive.{key}=" for key in stated)]
        kind = "arm" if isinstance(found, Identification) else "plant"
        term.say(f"To make it the {kind}: " + " ".join(f"--set {shlex.quote(each)}" for each in settings))
        term.say(f"To tell only the controller: --set {shlex.quote(f'plant.model={path.resolve()}')}")
