"""`followsuit sweep`."""

from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Changes, Force, NoReport, Out, Source, Threads, open_scenario
from followsuit.cli.pages import Figures, write_pages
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
    threads: Threads = None,
    scheduler: Scheduler = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make many runs over a grid or at random. The same command resumes an interrupted sweep."""
    with terminal(as_json) as term:
        from followsuit.cli.output import Output
        from followsuit.results.metrics import MEANINGS
        from followsuit.studies import reports
        from followsuit.studies import sweep as study
        from followsuit.studies.runs import check_metric

        scenario = open_scenario(source, changes)
        check_metric(metric, MEANINGS)
        names = ["runs.csv", "worst.toml", *["report.html"] * (not no_report)]
        output = Output(term, out, f"{scenario.name}-sweep", names, force)
        try:
            done = study.sweep(
                scenario,
                runs,
                parse_vary(vary),
                seed=seed,
                limits=parse_limits(limit),
                curves=0 if no_report and not figures else study.CURVES,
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
        term.say(reports.describe_run(done, worst, metric))
        output.write("runs.csv", done.save_csv)
        output.write("worst.toml", done.scenario(worst).save)
        write_pages(
            output,
            lambda: reports.sweep_sections(done, metric),
            scenario.name,
            " · ".join(["Sweep", *(vary or ())]),
            report=not no_report,
            figures=figures,
            force=force,
        )
