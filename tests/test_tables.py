import pytest

from followsuit import ScenarioError
from followsuit.tables import read_sheet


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
    ],
)
def test_the_ways_of_saving_one_table_agree(text):
    assert read(text) == (("time", "angle"), [[0, 0.5], [1.5, -2]])


def test_a_header_is_optional():
    assert read("A title\n0,1\n2,3\n") == ((), [[0, 2], [1, 3]])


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
        ("a,b\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        ('a,b\n0,"1\n' + "1,2\n" * 50_000, "not CSV"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_names_its_place(text, message):
    with pytest.raises(ScenarioError, match=rf"key: data\.csv .*{message}"):
        read(text)
