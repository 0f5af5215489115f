"""`followsuit export`."""

from pathlib import Path

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, open_scenario
from followsuit.cli.deploying import AgentNumber, RobotTakes
from followsuit.cli.terminal import terminal


def export(
    source: Source,
    agent: AgentNumber,
    changes: Changes = None,
    output: RobotTakes = None,
    out: Out = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write one agent's controller as C99, with a Makefile, an example and a self-test."""
    with terminal(as_json) as term:
        from followsuit.cli.output import Output
        from followsuit.cli.pages import text_writer
        from followsuit.deploy.deployment import require_agent
        from followsuit.deploy.export import file_names, prefix, sources

        scenario = open_scenario(source, changes)
        require_agent(scenario, agent)
        folder = Output(term, out, str(Path(scenario.name, prefix(agent))), file_names(agent), force)
        for name, text in sources(scenario, agent, output, term.progress).items():
            folder.write(name, text_writer(text))
        term.data.update(scenario=scenario.name, agent=agent)
        term.say(f"Check it with `make -C {folder.folder} test`, and see {prefix(agent)}.h for the calls.")
