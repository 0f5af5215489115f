"""`followsuit export`."""

from pathlib import Path
from typing import Annotated

import typer

from followsuit import limits
from followsuit.cli.common import AsJson, Changes, Force, Out, Source, open_scenario
from followsuit.cli.deploying import RobotTakes
from followsuit.cli.output import Output
from followsuit.cli.terminal import terminal
from followsuit.errors import ScenarioError

_HELP = "The agent's number. 0 is the leader. Default: all, each in a folder of its own."


def export(
    source: Source,
    agent: Annotated[int | None, typer.Option("--agent", metavar="I", help=_HELP)] = None,
    changes: Changes = None,
    output: RobotTakes = None,
    out: Out = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write each agent's controller as C99, with a Makefile, an example and a self-test."""
    with terminal(as_json) as term:
        from followsuit.deploy.deployment import require_agent
        from followsuit.deploy.export import file_names, prefix, sources

        scenario = open_scenario(source, changes)
        root = out or Path("results", scenario.name)
        if agent is not None:
            places = {require_agent(scenario, agent): out or root / prefix(agent)}
        elif (agents := scenario.system.graph.agents) <= limits.EXPORTED_AGENTS:
            # The leader comes last, so that a law that cannot be deployed leaves nothing behind.
            places = {number: root / prefix(number) for number in (*range(1, agents + 1), 0)}
        else:
            cause = f"There are {agents:,} agents, and at most {limits.EXPORTED_AGENTS} are exported at once."
            raise ScenarioError("--agent", cause, "Name one.")
        folders = {number: Output(term, at, "", file_names(number), force) for number, at in places.items()}
        for number, folder in folders.items():
            for name, text in sources(scenario, number, output, term.progress).items():
                folder.write_text(name, text)
            term.say(f"Check it with `make -C {folder.folder} test`; {prefix(number)}.h has the calls.")
        term.data.update(scenario=scenario.name, agent=agent)
