"""`followsuit replay`."""

from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, Threads, open_scenario
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, NoReport, Page
from followsuit.cli.terminal import terminal


def replay(
    source: Source,
    changes: Changes = None,
    tolerance: Annotated[
        float, typer.Option(help="How far the weights may still move, relative to the largest.")
    ] = 1e-3,
    out: Out = None,
    no_report: NoReport = False,
    figures: Figures = None,
    threads: Threads = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run fadp-published as its paper does: learn with probing, then replay with the weights frozen."""
    with terminal(as_json) as term:
        from followsuit.scenario.outline import headline
        from followsuit.tasks.replay import learn_and_replay

        scenario = open_scenario(source, changes)
        pages = {step: Page(no_report, figures, step) for step in ("probing", "replay")}
        names = [name for step, page in pages.items() for name in (f"{step}.npz", *page.files)]
        output = Output(term, out, scenario.name, names, force)
        term.say(headline(scenario))
        found = learn_and_replay(scenario, tolerance=tolerance, threads=threads, progress=term.progress)
        steps = {"probing": found.learning, "replay": found.replay}
        term.data.update(weights=found.weights.tolist(), stopped_at=found.stopped_at)
        term.data.update({step: result.to_dict() for step, result in steps.items()})
        term.say(
            f"The weights stopped moving at {found.stopped_at:.3g} s. That does not show that they are ideal."
        )
        term.say("The replay, with them frozen:")
        term.show(found.replay.summary())
        for step, result in steps.items():
            output.write(f"{step}.npz", result.save)
            pages[step].write_run(output, result)
