"""A scenario as people type and paste it."""

import pytest
from small import TEXT, small

import followsuit as fs


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("```", "backticks"),
        ("name = “ring”", "straight quotes"),
        ("seed\N{NO-BREAK SPACE}= 1", "ordinary space"),
        (r'file = "C:\Users\me\path.csv"', "single quotes"),
        ("seed = \N{MINUS SIGN}1", "minus"),
        ("sample_time = 0,01  # seconds", "with a point"),
        ("sample_time = .01", "each side"),
        ("sample_time = 10 ms", "unit"),
        ("online = True", "lower case"),
        ("A = [0 1; 2 3]", "commas, and bracket"),
        ("% MATLAB", "comment"),
        ("seed: 1", "key = value"),
        ("duration = 3", "once"),
        ("[graph]", "once"),
        ("kind = ring", "take quotes"),
    ],
)
def test_a_slip_is_named_with_its_line(line, fix, tmp_path):
    (path := tmp_path / "slip.toml").write_text(f"{TEXT}{line}\n", encoding="utf-8-sig", newline="\r\n")
    with pytest.raises(fs.ScenarioError, match=f"line {len(TEXT.splitlines()) + 1},") as caught:
        fs.load(path)
    assert fix in caught.value.fix


def test_a_formula_may_be_pasted_from_a_paper():
    leader = small({"leader.trajectory": ["−2·(t + 3)²", "2 × π"]}).system.leader
    assert leader.start() == pytest.approx([-18, 6.283185307])


def test_true_is_no_number_however_deep():
    with pytest.raises(fs.ScenarioError, match=r"plant\.A\[2\]\[0\]\[0\]: true"):
        small({"plant": {"kind": "linear", "A": [[[1]], [[1]], [[True]]], "B": 1}, "leader.state": [1]})
