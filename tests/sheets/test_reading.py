import pytest

from followsuit import ScenarioError
from followsuit.sheets.reading import read_sheet


def read(text):
    sheet = read_sheet(text, "key", "data.csv")
    return sheet.header, [sheet.numbers(column).tolist() for column in range(len(sheet.columns))]


@pytest.mark.parametrize(
    "text",
    [
        "time,angle\n0,1.5\n0.5,-2\n",
        "time,angle\r\n0,1.5\r\n0.5,-2",
        "time,angle\r0,1.5\r0.5,-2\r",
        "Time (s);ANGLE [rad]\n0;1,5\n0,5;-2\n",
        "time,angle\n[s],-\n0,1.5\n0.5,-2\n",
        "sep=;\ntime;angle\n0;1.5\n0.5;-2\n",
        "time\tangle\n0\t1.5\n0.5\t\N{MINUS SIGN}2\n",
        "time   angle\n  0   1.5\n0.5   -2e0\n",
        '"time", "angle"\n"0", "1,5"\n"0,5", "-2"\n',
        "Run 7, as measured\nExported 2026,\n\ntime,angle\n\n0,1.5\n,\n# a remark, 1, 2\n0.5,-2\n\n",
        ",time,angle,\n,0,1.5,\n,0.5,-2,\n",
        "time,angle\ns,rad\n0,1.5\n0.5,-2\n",
        "# Run 7\n# time (s) angle\n0 1.5\n0.5 -2\n",
        "Range,0,100\nRate,50\ntime,angle\n0,1.5\n0.5,-2\n",
        "```csv\ntime,angle\n0,1.5\n0.5,-2\n```\n",
    ],
)
def test_the_ways_of_saving_one_table_agree(text):
    assert read(text) == (("time", "angle"), [[0, 0.5], [1.5, -2]])


def test_one_clear_decimal_comma_settles_the_others():
    assert read("a;b\n0,5;1,234\n")[1] == [[0.5], [1.234]]


@pytest.mark.parametrize("date", ["", "2026-03-01 ", "2026-03-01T"])
def test_a_time_of_day_counts_from_the_first_row(date):
    sheet = read_sheet(f"time,a\n{date}13:59:59.75,1\n{date}14:00:01,2\n", "key", "data.csv")
    assert sheet.clock(0).tolist() == [0, 1.25]


def test_a_long_table_keeps_a_column_that_starts_late():
    sheet = read_sheet("0,1\n" * 1200 + "\n2,3,4", "key", "data.csv")
    assert [sheet.numbers(k, empty=0).sum() for k in range(3)] == [2, 1203, 4]
    assert sheet.lines[-1] == 1202


def test_a_header_is_optional():
    assert read("A title\n0,1\n2,3\n") == ((), [[0, 2], [1, 3]])
    assert read("# from Ann\n0 1\n2 3\n") == ((), [[0, 2], [1, 3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n0,1\n2,x\n", "'x', which is not a finite number, on line 3 in column 'b'"),
        ("a,b\n0,x\n2,3\n", "'x'.* line 2"),
        ("0,x\n2,3\n", "'x'.* line 1 in column 2"),
        ("a,b\n0,1\n#DIV/0!,2\n", "'#DIV/0!'.* line 3"),
        ("a,b\n0,1\n2,nan\n", "'nan'.* line 3"),
        ("a,b\n0,1\n2,1e999\n", "'1e999'.* line 3"),
        ("a,b\n0,1\n\n2\n", "an empty cell on line 4"),
        ("a;b\n0;1,234\n", "decimals or thousands"),
        ("a;b\n0;1,5\n1;1.500\n", "decimals or thousands"),
        ("a;b\n0,5;1.250\n", "point may mark decimals or thousands"),
        ("a,b\n0,1\n1,2,5\n", "more numbers on line 3 than its 2 titles"),
        ("a,b\n0\n1,2\n", "an empty cell on line 2"),
        ("a,b\nnan,nan\n1,2\n", "'nan'.* line 2"),
        ("a,b\n0,1\n1_2,3\n", "'1_2'.* line 3"),
        ('a,b,note\n0,1,"5 inch\n1,2,\n', "unclosed quote"),
        ("a,b\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        ('a,b\n0,"1\n' + "1,2\n" * 50_000, "not CSV"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_names_its_place(text, message):
    with pytest.raises(ScenarioError, match=rf"key: data\.csv .*{message}"):
        read(text)
