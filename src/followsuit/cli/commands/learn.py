"""`followsuit learn`."""

from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, Threads, open_scenario
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, NoReport, Page
from followsuit.cli.terminal import terminal
from followsuit.phrases import count


def learn(
    source: Source,
    changes: Changes = None,
    out: Out = None,
    no_report: NoReport = False,
    figures: Figures = None,
    rules: Annotated[bool, typer.Option("--rules", help="Also print each critic as IF-THEN rules.")] = False,
    threads: Threads = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Learn an optimal consensus policy, validate it, and write policy.json and a report."""
    with terminal(as_json) as term:
        from followsuit.report import learning
        from followsuit.tasks.learning import learn

        scenario = open_scenario(source, changes)
        page = Page(no_report, figures, "learning")
        output = Output(term, out, scenario.name, ["policy.json", *page.files], force)
        kind = "actor-critic" if scenario.get("controller.kind") == "actor-critic" else "fadp"
        term.say(f"{scenario.name}: learning {kind} for {count(scenario.system.graph.agents, 'agent')}")
        policy = learn(scenario, threads=threads, progress=term.progress)
        term.data.update(scenario=scenario.name, weights=policy.weights, **policy.training.model_dump())
        term.show(learning.stages(policy.training))
        for line in policy.training.summary():
            term.say(line)
        for agent in range(1, len(policy.feedbacks) + 1) if rules else ():
            for line in ("", f"Agent {agent}", *policy.rules(agent).splitlines()):
                term.say(line)
        path = output.write("policy.json", policy.save)
        page.write(
            output, f"{scenario.name}: learning", "", lambda: learning.sections(policy), scenario.description
        )
        term.say(f"To use it: --set controller.file={path.resolve()}")
