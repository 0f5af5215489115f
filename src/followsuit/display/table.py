"""One table, written for a terminal, a page, Markdown, LaTeX or a spreadsheet."""

import csv
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, TypeAlias

from followsuit.display.text import for_csv, for_latex, for_markdown, number, printable, typeset, unbroken

if TYPE_CHECKING:
    import rich.table

Cell: TypeAlias = str | float | None


@dataclass(frozen=True)
class Table:
    """A table that prints as text, and converts to Markdown, LaTeX, CSV or HTML. Summaries return one."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    bold: frozenset[tuple[int, int]] = frozenset()
    """The (row, column) of the cells to stress, counted from zero."""

    def to_markdown(self) -> str:
        """The table in Markdown."""
        rule = ["---:" if numeric else "---" for numeric in self._numeric()]
        lines = [list(map(for_markdown, self.header)), rule, *self._cells(for_markdown, "**{}**")]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def to_latex(self) -> str:
        """A `tabular` that needs no package, with its numbers set as mathematics."""
        columns = "".join("r" if numeric else "l" for numeric in self._numeric())
        cells = self._cells(for_latex, r"\textbf{{\boldmath {}}}", lambda value: f"${typeset(value)}$")
        lines = [list(map(for_latex, self.header)), *cells]
        head, *body = (" & ".join(line) + r" \\" for line in lines)
        rule = r"\hline"
        return "\n".join(
            [rf"\begin{{tabular}}{{{columns}}}", rule, head, rule, *body, rule, "\\end{tabular}\n"]
        )

    def to_csv(self) -> str:
        """Numbers keep every digit, and an absent one leaves its cell empty."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_exact, row) for row in (self.header, *self.rows))
        return text.getvalue()

    def to_html(self) -> str:
        """The table as an HTML element."""
        sides = ["right" if numeric else "left" for numeric in self._numeric()]

        def row(tag: str, cells: Sequence[str]) -> str:
            pairs = zip(sides, cells, strict=True)
            return "<tr>" + "".join(f'<{tag} style="text-align:{s}">{c}</{tag}>' for s, c in pairs) + "</tr>"

        caption = f"<caption>{escape(self.caption)}</caption>" if self.caption else ""
        head = row("th", list(map(escape, self.header)))
        body = "\n".join(row("td", cells) for cells in self._cells(escape, "<b>{}</b>"))
        # The classes stop a notebook's MathJax from typesetting a name with dollar signs.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{start}{caption}<thead>{head}</thead><tbody>{unbroken(body)}</tbody></table>"

    def __rich__(self) -> "rich.table.Table":
        from rich import box
        from rich.markup import escape as unmarked
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, caption=Text(self.caption) or None, caption_justify="left")
        for name, numeric in zip(self.header, self._numeric(), strict=True):
            table.add_column(Text(printable(name)), justify="right" if numeric else "left", overflow="fold")
        for cells in self._cells(lambda text: unmarked(printable(text)), "[bold]{}[/bold]"):
            table.add_row(*(Text.from_markup(cell, emoji=False) for cell in cells))
        return table

    def __str__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return self.to_html()

    def _numeric(self) -> list[bool]:
        return [any(not isinstance(row[k], str) for row in self.rows) for k in range(len(self.header))]

    def _cells(
        self, quote: Callable[[str], str], stress: str, write: Callable[[float | None], str] = number
    ) -> list[list[str]]:
        cells = [[quote(cell) if isinstance(cell, str) else write(cell) for cell in row] for row in self.rows]
        for row, column in self.bold:
            cells[row][column] = stress.format(cells[row][column])
        return cells


def _exact(cell: Cell) -> str:
    if isinstance(cell, str):
        return for_csv(cell)
    return "" if cell is None or math.isnan(cell) else str(cell)
