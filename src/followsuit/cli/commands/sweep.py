"""`followsuit sweep`."""

from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, Threads, open_scenario
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, Labels, NoReport, Page, Width
from followsuit.cli.studies import Scheduler, Seed, Varied, parse_limits, parse_vary
from followsuit.cli.terminal import terminal

Runs = Annotated[
    int | None,
    typer.Option(metavar="N", help="Runs at each grid point. Default: 100, or 1 for a plain grid."),
]
Limits = Annotated[
    list[str] | None, typer.Option("--limit", metavar="METRIC=MOST", help="Count a run over this as failed.")
]
Metric = Annotated[
    str, typer.Option(metavar="NAME", help="The metric that picks the worst case and the plots.")
]
CHECKPOINT = "checkpoint.sqlite"


def sweep(
    source: Source,
    runs: Runs = None,
    vary: Varied = None,
    limit: Limits = None,
    metric: Metric = "rms_error",
    seed: Seed = None,
    changes: Changes = None,
    out: Out = None,
    no_report: NoReport = False,
    figures: Figures = None,
    width: Width = None,
    labels: Labels = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make many runs over a grid or at random. The same command resumes an interrupted sweep."""
    with terminal(as_json) as term:
        from followsuit.results.metrics import check_metric, known_to
        from followsuit.studies.sweeps import report
        from followsuit.studies.sweeps import sweep as study

        scenario = open_scenario(source, changes)
        check_metric(metric, known_to(scenario.system))
        page = Page(no_report, figures, width=width, labels=labels)
        output = Output(term, out, f"{scenario.name}-sweep", ["runs.csv", "worst.toml", *page.files], force)
        try:
            done = study.sweep(
                scenario,
                runs,
                parse_vary(vary),
                seed=seed,
                limits=parse_limits(limit),
                curves=study.CURVES if page.wanted else 0,
                checkpoint=output.folder / CHECKPOINT,
                threads=threads,
                scheduler=scheduler,
                progress=term.progress,
            )
        except KeyboardInterrupt:
            term.fail(130, "Interrupted. Finished runs are kept, and the same command goes on from there.")
        worst = done.worst_run(metric)
        term.data.update(done.to_dict(), worst={"run": worst, "changes": done.plan.changes(worst)})
        if done.resumed:
            term.say(f"Took {done.resumed:,} of {len(done):,} runs from {output.folder / CHECKPOINT}.")
        term.show(done.summary())
        term.say(done.verdict())
        term.say(report.describe_run(done, worst, metric))
        output.write("runs.csv", done.save_csv)
        output.write("worst.toml", done.scenario(worst).save)
        about = " · ".join(["Sweep", *(vary or ())])
        page.write(output, scenario.name, about, lambda: report.sections(done, metric), scenario.description)
