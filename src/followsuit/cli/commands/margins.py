"""`followsuit margins`."""

from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Source, Threads, open_scenario
from followsuit.cli.terminal import terminal


def margins(
    source: Source,
    changes: Changes = None,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Find every margin by simulation, from the scenario's starts.")
    ] = False,
    max_error: Annotated[
        float | None, typer.Option(metavar="RMS", help="The error that a simulated run may have.")
    ] = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Find how much input gain and delay the network stands, and a chain's string gain."""
    with terminal(as_json) as term:
        from followsuit.scenario.outline import headline
        from followsuit.tasks.margins import margins

        scenario = open_scenario(source, changes)
        term.say(headline(scenario))
        found = margins(
            scenario, simulate=simulate, max_error=max_error, threads=threads, progress=term.progress
        )
        term.data.update(scenario=scenario.name, **found.to_dict())
        if found.stable:
            term.show(found.summary())
        for note in found.notes:
            term.say(note)
