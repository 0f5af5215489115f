"""The script that writes the benchmarks' tables into the manual."""

import runpy
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
record = runpy.run_path(str(BENCHMARKS / "record.py"))
FIRST, SECOND = "| a | b |\n| --- | ---: |\n| 1 | \\2 |\n| 3 | 4 |\n", "| c |\n|---|\n| 5 |\n"


def place(command, table=""):
    return f"Text.\n\n<!-- measured: {command} -->\n{table}<!-- end -->\n"


@pytest.mark.parametrize("between", ["", "\nA remark.\n\n"])
def test_each_table_goes_to_its_place_and_nothing_else_changes(between):
    other = place("a.py other", "| old |\n")
    page = place("a.py #2") + other + place("a.py", "| old |\n")
    new = record["filled"](page, "a.py", f"A title\n{FIRST}{between}{SECOND}")
    assert new == place("a.py #2", f"\n{SECOND}\n") + other + place("a.py", f"\n{FIRST}\n")


def test_a_missing_table_stops_it():
    with pytest.raises(LookupError, match="asks for table 2"):
        record["filled"](place("a.py #2"), "a.py", FIRST)


def test_every_place_is_closed_and_names_a_benchmark():
    for page in record["pages"]():
        text = page.read_text(encoding="utf-8")
        assert text.count("<!-- measured") == text.count("<!-- end") == len(record["PLACE"].findall(text))
    assert all((BENCHMARKS / command.split()[0]).exists() for command in record["commands"]())
