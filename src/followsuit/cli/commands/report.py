"""`followsuit report`."""

from pathlib import Path
from typing import Annotated

import typer

from followsuit.cli.common import AsJson, Force
from followsuit.cli.output import Output
from followsuit.cli.pages import Figures, Labels, NoReport, Page, Width
from followsuit.cli.terminal import terminal


def report(
    path: Annotated[
        Path, typer.Argument(metavar="RESULT", help="A result.npz, or the folder that holds one.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: beside it.")
    ] = None,
    figures: Figures = None,
    width: Width = None,
    labels: Labels = None,
    csv: Annotated[bool, typer.Option("--csv", help="Also export it as CSV.")] = False,
    mat: Annotated[bool, typer.Option("--mat", help="Also export it for MATLAB.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Also write its metrics as table.tex.")] = False,
    no_report: NoReport = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Reopen a saved result, and write its report, its figures or an export."""
    with terminal(as_json) as term:
        from followsuit.results.result import load_result

        path = path / "result.npz" if path.is_dir() else path
        result = load_result(path)
        exports = [f"{path.stem}.{suffix}" for suffix, wanted in (("csv", csv), ("mat", mat)) if wanted]
        page = Page(no_report, figures, width=width, labels=labels)
        output = Output(term, out or path.parent, "", [*exports, *["table.tex"] * latex, *page.files], force)
        term.data.update(result.to_dict())
        if result.failure:
            term.say(result.failure.message)
        term.show(result.summary())
        for name in exports:
            output.write(name, result.save)
        if latex:
            output.write_text("table.tex", result.summary().to_latex())
        page.write_run(output, result)
