"""Writes a command's report, and its figures as files of their own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from followsuit.cli.output import Output
from followsuit.errors import ScenarioError
from followsuit.phrases import quote

if TYPE_CHECKING:
    from followsuit.report.section import Section
    from followsuit.results.result import Result


class Format(StrEnum):
    pdf = "pdf"
    svg = "svg"
    png = "png"


NoReport = Annotated[bool, typer.Option("--no-report", help="Do not write the report.")]
Figures = Annotated[
    Format | None, typer.Option("--figures", case_sensitive=False, help="Also write each figure as a file.")
]
Width = Annotated[
    str | None,
    typer.Option("--width", metavar="LENGTH", help="The width of those figures, such as 3.5in or 8.8cm."),
]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="OLD=NEW", help="Replace a label in those figures. It may be repeated."),
]


@dataclass(frozen=True)
class Page:
    """The page `<name>.html`. Its figures go into `<name>-figures`, or for "report" into `figures`."""

    no_report: bool
    figures: Format | None
    name: str = "report"
    width: str | None = None
    labels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        """Refuses bad options before any work is done."""
        if (self.width or self.labels) and not self.figures:
            raise ScenarioError(
                "--figures", "--width and --label apply to figure files.", "Add --figures pdf."
            )
        if self.width:
            from followsuit.display.picture import inches

            inches(self.width)
        for label in self.labels or ():
            if "=" not in label:
                raise ScenarioError("--label", f"{quote(label)} has no '='.", "Write it like 'q1=$q_1$'.")

    @property
    def files(self) -> list[str]:
        return [] if self.no_report else [f"{self.name}.html"]

    @property
    def wanted(self) -> bool:
        return bool(self.files or self.figures)

    def write(
        self,
        output: Output,
        title: str,
        about: str,
        make: Callable[[], Sequence["Section"]],
        description: str = "",
    ) -> None:
        """`make` gives the sections, and is called only if they are wanted."""
        if not self.wanted:
            return
        from followsuit.report.page import figure_files, write_page

        output.term.progress("Drawing the figures", 0.0)
        sections = make()
        for file in self.files:
            output.write(
                file, lambda path: write_page(path, title, sections, subtitle=about, description=description)
            )
        if self.figures:
            labels = {
                old.strip(): new.strip() for old, _, new in (t.partition("=") for t in self.labels or ())
            }
            pictures = figure_files(sections, self.figures.value, self.width, labels)
            place = output.folder / f"{self.name}-figures".removeprefix("report-")
            folder = Output(output.term, place, "", pictures, output.force)
            for file, picture in pictures.items():
                folder.write(file, picture.save)

    def write_run(self, output: Output, result: "Result") -> None:
        if self.wanted:
            from followsuit.report.conclusion import description
            from followsuit.report.html import report_sections, subtitle

            self.write(
                output,
                result.scenario.name,
                subtitle(result),
                lambda: report_sections(result),
                description(result),
            )
