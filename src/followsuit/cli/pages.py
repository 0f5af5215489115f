"""Writes a command's report, and its figures as files of their own."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from followsuit.files import atomic

if TYPE_CHECKING:
    from followsuit.cli.output import Output
    from followsuit.report.section import Section


class Format(StrEnum):
    pdf = "pdf"
    svg = "svg"
    png = "png"


Figures = Annotated[
    Format | None, typer.Option("--figures", case_sensitive=False, help="Also write each figure as a file.")
]


def write_pages(
    output: "Output",
    sections: Callable[[], Sequence["Section"]],
    title: str,
    subtitle: str,
    *,
    report: bool,
    figures: Format | None,
    force: bool,
) -> None:
    if not (report or figures):
        return
    from followsuit.cli.output import Output
    from followsuit.report.page import figure_files, write_page

    output.term.progress("Drawing the figures", 0.0)
    drawn = sections()
    if report:
        output.write("report.html", lambda path: write_page(path, title, drawn, subtitle=subtitle))
    if figures:
        files = figure_files(drawn, figures.value)
        folder = Output(output.term, output.folder / "figures", "", files, force)
        for name, picture in files.items():
            folder.write(name, picture.save)


def text_writer(text: str) -> Callable[[Path], None]:
    return partial(_write_text, text)


def _write_text(text: str, path: Path) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
