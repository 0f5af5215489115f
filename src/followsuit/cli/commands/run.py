"""`followsuit run`."""

from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, Threads, open_scenario
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, Labels, NoReport, Page, Width
from followsuit.cli.terminal import terminal
from followsuit.errors import DivergenceError


def run(
    source: Source,
    changes: Changes = None,
    out: Out = None,
    no_report: NoReport = False,
    csv: Annotated[bool, typer.Option("--csv", help="Also write result.csv.")] = False,
    mat: Annotated[bool, typer.Option("--mat", help="Also write result.mat, for MATLAB.")] = False,
    figures: Figures = None,
    width: Width = None,
    labels: Labels = None,
    threads: Threads = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Simulate a scenario, sum it up, and write the result and a report."""
    with terminal(as_json) as term:
        from followsuit.scenario.outline import headline
        from followsuit.tasks.simulate import simulate

        scenario = open_scenario(source, changes)
        page = Page(no_report, figures, width=width, labels=labels)
        wanted = {"result.npz": True, "result.csv": csv, "result.mat": mat, "report.html": not no_report}
        output = Output(term, out, scenario.name, filter(wanted.get, wanted), force)
        term.say(headline(scenario))
        divergence = None
        try:
            result = simulate(scenario, threads=threads, progress=term.progress)
        except DivergenceError as error:
            result, divergence = error.result, error
        term.data.update(result.to_dict())
        for alert in result.alerts:
            term.say(alert)
        if divergence:
            term.say(f"The run broke down at t = {divergence.time:.6g} s. The files reach up to there.")
        else:
            term.show(result.summary())
        for note in result.record.notes:
            term.say(f"Note: {note}")
        for name, write in wanted.items():
            if write and name.startswith("result"):
                output.write(name, result.save)
            elif not write and output.is_ours(name):
                term.say(f"{output.folder / name} is from an earlier run.")
        page.write_run(output, result)
        if divergence:
            raise divergence
