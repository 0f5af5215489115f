import csv
import io
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from followsuit.display.table import Table
from followsuit.display.text import number

NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    "a|b",
    "[bold]x[/bold]",
    "$x^2$ & 50% #1",
    "_a_ *b* `c` d_e",
    ":smile:",
]
TABLE = Table(
    ["Name", "<b>"], [[name, 0.1 + k] for k, name in enumerate(NAMES)], "<i>", frozenset({(0, 0), (1, 1)})
)


def first_column(html):
    rows = ElementTree.fromstring(html).findall("tbody/tr")
    assert all(len(row) == 2 for row in rows)
    return ["".join(row[0].itertext()) for row in rows]


def test_names_stay_text_in_html_and_markdown():
    assert first_column(TABLE.to_html()) == NAMES
    assert first_column(MarkdownIt("commonmark").enable("table").render(TABLE.to_markdown())) == NAMES


def test_names_stay_text_in_a_terminal():
    console = Console(file=io.StringIO(), width=100)
    console.print(
        Table(["Name"], [[name] for name in [*NAMES, "\x1b[2J", "ends in \\"]], bold=frozenset({(8, 0)}))
    )
    text = console.file.getvalue()
    assert all(name in text for name in [*NAMES, "ends in \\ "])
    assert "\x1b" not in text


def test_latex_has_no_commands_but_its_own():
    latex = Table(["a_b"], [[r"\input{x} $5 & 10% ~^#"], ["[1]"], ["<script>"]]).to_latex().splitlines()
    assert latex[2] == r"a\_b \\"
    assert latex[4:7] == [
        r"\textbackslash{}input\{x\} \$5 \& 10\% \textasciitilde{}\textasciicircum{}\# \\",
        r"{[}1{]} \\",
        r"\textless{}script\textgreater{} \\",
    ]


def test_latex_sets_numbers_as_mathematics():
    table = Table(list("abcde"), [[0.0192, -1066.4, float("inf"), None, 2.5e10]], bold=frozenset({(0, 4)}))
    assert table.to_latex().splitlines()[4].split(" & ") == [
        r"$1.92 \times 10^{-2}$",
        "$-1{,}066$",
        r"$\infty$",
        r"$\mbox{--}$",
        r"\textbf{\boldmath $2.50 \times 10^{10}$} \\",
    ]


def test_csv_defuses_formulas_and_keeps_every_digit():
    table = Table(["@a", "b"], [["=1+1", -1 / 3], ["\t-2", None], ['say "a, b"', 7]])
    rows = list(csv.reader(io.StringIO(table.to_csv())))
    assert rows == [["'@a", "b"], ["'=1+1", repr(-1 / 3)], ["'\t-2", ""], ['say "a, b"', "7"]]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0192, "1.92e-2"),
        (1066.4, "1,066"),
        (999.7, "1,000"),
        (0.0, "0"),
        (-2.5e10, "-2.50e10"),
        (None, "-"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text
