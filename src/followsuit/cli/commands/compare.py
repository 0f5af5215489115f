"""`followsuit compare`."""

import re
from typing import Annotated, Any

import typer

from followsuit.cli.common import AsJson, Changes, Force, Out, Source, Threads, open_scenario, parse_change
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, Labels, NoReport, Page, Width
from followsuit.cli.studies import Scheduler, Seed, Varied, parse_vary, split
from followsuit.cli.terminal import terminal
from followsuit.errors import ScenarioError

_HELP = (
    "Each is '[NAME:] [KIND] [KEY=VALUE ...]', as in lqr or 'PD: surface=pd', or another scenario's file. "
    "A key without a table is the controller's."
)
Entries = Annotated[list[str], typer.Argument(metavar="CONTROLLER...", help=_HELP)]


def compare(
    source: Source,
    controllers: Entries,
    runs: Annotated[int, typer.Option(metavar="N", help="Seeds for each controller.")] = 1,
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
    """Run several controllers or settings on one scenario, with the same seeds and sample time."""
    with terminal(as_json) as term:
        from followsuit.studies.comparisons import compare as study

        scenario = open_scenario(source, changes)
        entries: dict[str, Any] = {}
        for name, entry in (_entry(text, changes) for text in controllers):
            if name in entries:
                raise ScenarioError(
                    name, "Two controllers have this name.", "Name them, as in 'PD: surface=pd'."
                )
            entries[name] = entry
        tables, page = (
            ("table.md", "table.tex", "table.csv"),
            Page(no_report, figures, width=width, labels=labels),
        )
        output = Output(term, out, f"{scenario.name}-compare", [*tables, *page.files], force)
        done = study.compare(
            scenario,
            entries,
            runs,
            parse_vary(vary),
            seed=seed,
            threads=threads,
            scheduler=scheduler,
            progress=term.progress,
        )
        term.data.update(done.to_dict())
        term.show(done.summary())
        for name, text in zip(tables, (done.to_markdown(), done.to_latex(), done.to_csv()), strict=True):
            output.write_text(name, text)
        page.write(
            output,
            scenario.name,
            " · ".join(["Comparison", *(vary or ())]),
            done.sections,
            scenario.description,
        )


def _entry(text: str, changes: list[str] | None) -> tuple[str, Any]:
    """A name ends at the first colon that has a space, or nothing, after it."""
    name, *rest = re.split(r":(?:\s+|$)", text.strip(), maxsplit=1)
    body = rest[0] if rest else name
    if body.lower().endswith(".toml") and "=" not in body:
        return name, open_scenario(body, changes)
    words = split(re.sub(r"\s+=\s*", "=", body), " ")
    return name or "as given", dict(parse_change(word) if "=" in word else ("kind", word) for word in words)
