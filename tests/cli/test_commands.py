import json
from pathlib import Path

import pytest
from small import TEXT
from typer.testing import CliRunner

import followsuit as fs
from followsuit import examples
from followsuit.cli.app import build_app
from followsuit.cli.common import parse_change

BLOW_UP = """
graph = { kind = "chain", agents = 2 }
plant = { kind = "equations", states = ["x"], inputs = ["u"], dynamics = ["x^2"] }
leader = { state = [0.0] }
agents = { initial = [0.0, 1.0] }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small.toml").write_text(TEXT)


def followsuit(line, status=0):
    result = CliRunner().invoke(build_app(), line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize("name", examples.paths())
def test_every_example_is_listed_and_its_copy_is_valid(name):
    assert json.loads(followsuit("examples --json").stdout)["examples"][name]
    followsuit(f"new {name} mine/copy.toml")
    assert "is valid" in followsuit("check mine/copy.toml").stdout


def test_new_keeps_a_file_that_exists():
    assert "--force" in followsuit("new published-game small.toml", 2).stderr
    assert Path("small.toml").read_text() == TEXT
    followsuit("new published-game small.toml --force")
    assert Path("small.toml").read_text() != TEXT
    assert "Did you mean 'published-game'" in followsuit("new publishedgame other.toml", 2).stderr


def test_check_analyses_the_graph():
    data = json.loads(followsuit("check small.toml --set graph.edges[2]=[2,3,0.25] --json").stdout)
    expected = {"agents": 3, "pinned": [1], "depth": 3, "strongly_connected": False, "slowest_mode": 0.25}
    assert {key: data[key] for key in expected} == expected


def test_check_finds_a_law_that_does_not_fit():
    assert "small.toml: controller.K" in followsuit("check small.toml --set controller.K=[1,2,3]", 2).stderr


def test_run_writes_a_result_that_reopens_and_a_report():
    assert "rms_error" in followsuit("run small.toml --set simulation.duration=1").stdout
    assert fs.load_result("results/small/result.npz").time[-1] == 1
    assert "<html" in Path("results/small/report.html").read_text(encoding="utf-8")
    again = followsuit("run small.toml --no-report").stdout
    assert "Replaced" in again and "report.html is from an earlier run" in again


def test_json_is_alone_on_standard_output():
    data = json.loads(followsuit("run small.toml --json --no-report --csv --mat --out here").stdout)
    assert data["metrics"]["rms_error"] == fs.simulate(fs.load("small.toml")).metrics["rms_error"]
    assert sorted(data["files"]) == sorted(map(str, Path("here").glob("re*")))
    assert [Path(file).suffix for file in data["files"]] == [".npz", ".csv", ".mat"]


def test_bad_input_exits_with_2_and_writes_nothing():
    result = followsuit("run small.toml --set cost.r=2 --json", 2)
    error = json.loads(result.stdout)["error"]
    assert (error["file"], error["key"], error["fix"]) == ("small.toml", "cost.r", "Did you mean 'R'?")
    assert result.stderr == f"error: {error['message']}\n"
    assert not Path("results").exists()


def test_a_blow_up_exits_with_1_and_keeps_the_run_so_far():
    Path("up.toml").write_text(BLOW_UP)
    result = followsuit("run up.toml --json", 1)
    failure = json.loads(result.stdout)["failure"]
    assert (failure["agent"], failure["time"]) == (2, pytest.approx(1, abs=0.01))
    assert "agent 2" in result.stderr.lower()
    assert 0.9 < fs.load_result("results/up/result.npz").time[-1] <= 1.01
    assert Path("results/up/report.html").exists()


def test_run_keeps_a_file_that_is_not_its_own_or_was_edited():
    Path("report.html").write_text("mine")
    assert "--force" in followsuit("run small.toml --out .", 2).stderr
    assert not Path("result.npz").exists()
    followsuit("run small.toml --out . --no-report --csv")
    Path("result.csv").write_text("edited")
    followsuit("run small.toml --out . --no-report --csv", 2)
    assert (Path("report.html").read_text(), Path("result.csv").read_text()) == ("mine", "edited")
    followsuit("run small.toml --out . --no-report --csv --force")
    assert Path("result.csv").read_text(encoding="utf-8") != "edited"


def test_out_must_be_a_folder():
    assert "small.toml is a file" in followsuit("run small.toml --out small.toml/results", 2).stderr


def test_a_users_text_neither_steers_the_terminal_nor_is_markup():
    Path("[bold]x.toml").write_text(TEXT + '"\\u001b[2J" = 1\n')
    assert "[bold]x.toml: simulation.\\x1b[2J" in followsuit("check [bold]x.toml", 2).stderr


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2", 2),
        (".5", 0.5),
        ("lqr", "lqr"),
        ("false", False),
        ("", None),
        ("x >= 1", "x >= 1"),
        ("[1, 'a']", [1, "a"]),
    ],
)
def test_set_reads_toml_or_bare_text(text, value):
    assert parse_change(f"a.b={text}") == ("a.b", value)


@pytest.mark.parametrize("change", ["cost.R", "cost.R=[1,", "=1"])
def test_a_malformed_set_is_bad_input(change):
    assert followsuit(f"check small.toml --set {change}", 2).stderr.startswith("error: ")


def test_the_schema_is_json():
    assert "plant" in json.loads(followsuit("schema").stdout)["properties"]
