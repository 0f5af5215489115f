"""`followsuit tune`."""

from typing import Annotated, Any

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, Threads, open_scenario, parse_value
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, Labels, NoReport, Page, Width
from followsuit.cli.studies import Scheduler, Seed, Varied, parse_limits, parse_vary, split
from followsuit.cli.terminal import terminal
from followsuit.errors import ComputationError

_OPTIONS = "What to tune, as in gain or gain=1,100. Default: the numbers in the [controller] table."
_LIMITS = "Keep this under MOST, or no higher than now. Default: peak_input and input_variation do not rise."


def tune(
    source: Source,
    options: Annotated[list[str] | None, typer.Argument(metavar="[KEY[=LOW,HIGH]]...", help=_OPTIONS)] = None,
    metric: Annotated[str, typer.Option(metavar="NAME", help="The metric to lower.")] = "rms_error",
    limit: Annotated[list[str] | None, typer.Option(metavar="METRIC[=MOST]", help=_LIMITS)] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="Seeds to tune on.")] = 64,
    fresh: Annotated[int, typer.Option(metavar="N", help="Other seeds, to measure the outcome on.")] = 50,
    generations: Annotated[int, typer.Option(metavar="N", help="Of the search.")] = 50,
    vary: Varied = None,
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
    """Search a controller's options with CMA-ES, write tuned.toml, and test it on fresh seeds."""
    with terminal(as_json) as term:
        from followsuit.studies.tunings import tune as study

        scenario = open_scenario(source, changes)
        page = Page(no_report, figures, width=width, labels=labels)
        output = Output(term, out, f"{scenario.name}-tune", ["tuned.toml", *page.files], force)
        done = study.tune(
            scenario,
            dict(map(_option, options)) if options else None,
            metric,
            parse_limits(limit) or None,
            runs=runs,
            vary=parse_vary(vary),
            fresh=fresh,
            generations=generations,
            seed=seed,
            threads=threads,
            scheduler=scheduler,
            progress=term.progress,
        )
        term.data.update(done.to_dict())
        term.show(done.changes())
        term.show(done.summary())
        term.say(done.verdict())
        output.write("tuned.toml", done.scenario.save)
        page.write(
            output,
            scenario.name,
            " · ".join(["Tuning", *(vary or ())]),
            done.sections,
            scenario.description,
        )
        if not done.holds:
            fix = "Tune on more --runs or for more --generations, or loosen the limits."
            raise ComputationError(f"The tuned scenario did not hold on the fresh seeds. {fix}")


def _option(text: str) -> tuple[str, Any]:
    key, _, bounds = (part.strip() for part in text.partition("="))
    return key, [parse_value(end, key) for end in split(bounds.strip("[]()"), ",")] or None
