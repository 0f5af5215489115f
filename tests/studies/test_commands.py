import csv
import json
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from small_scenarios import decay, risky
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app
from followsuit.cli.studies import parse_vary


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decay().save("decay.toml")
    risky().save("risky.toml")


def followsuit(line, status=0):
    result = CliRunner().invoke(build_app(), line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in line else result.output


def rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_sweep_counts_divergence_and_writes_a_worst_case_that_replays():
    line = "sweep risky.toml --runs 16 --vary cost.R=1,2 --vary 'K=within(0.2)' --out a --json"
    data = followsuit(f"{line} --figures svg")
    assert 0 < data["diverged"] == sum(row["diverged"] == "True" for row in rows("a/runs.csv")) < 32
    assert {path.stem for path in Path("a/figures").glob("*.svg")} == {
        "error-envelope",
        "histograms",
        "effects",
        "heat-map",
    }
    assert "agent 1" in followsuit("run a/worst.toml --no-report", 1).lower()
    again = followsuit(f"{line} --no-report")
    assert again["resumed"] == 32 and again["quantiles"] == data["quantiles"]


@pytest.mark.parametrize(
    "options", ["--runs 1", "--runs 3 --set agents.initial=[[5]] --vary K=1,2 --vary cost.R=1,2"]
)
def test_a_sweep_of_one_run_or_only_of_failures_has_a_report(options):
    followsuit(f"sweep risky.toml {options} --out a")
    assert Path("a/report.html").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals")
@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_process_loses_no_finished_run(blow):
    def kept():
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect("file:a/checkpoint.sqlite?mode=rw", uri=True)) as file,
        ):
            return file.execute("SELECT count(*) FROM runs").fetchone()[0]

    words = "sweep decay.toml --out a --no-report --threads 1 --runs"
    command = [sys.executable, "-m", "followsuit", *words.split(), "100000"]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not (seen := kept()) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(blow)
    assert process.returncode == (130 if blow == signal.SIGINT else -blow) and (saved := kept()) >= seen
    assert followsuit(f"{words} {saved + 100} --json")["resumed"] == saved
    assert [float(row["rms_error"]) for row in rows("a/runs.csv")] == [
        *fs.sweep(decay(), saved + 100).metrics["rms_error"]
    ]


def test_compare_reads_names_kinds_changes_and_files():
    entries = "none '=1+1: K = [[3.0]] cost.R=2' '<b>: lqr' 'mine: risky.toml' 'as given:'"
    data = followsuit(f"compare decay.toml {entries} --out a --json")["controllers"]
    assert list(data) == ["none", "=1+1", "<b>", "mine", "as given"]
    alone = fs.simulate(decay().set({"controller.K": [[3.0]], "cost.R": 2}))
    assert data["=1+1"]["metrics"]["cost"] == pytest.approx(alone.metrics["cost"].sum(), rel=1e-14)
    assert rows("a/table.csv")[1]["Controller"] == "'=1+1"
    assert all(
        "<b>:" not in Path("a", name).read_text("utf-8") for name in ("table.md", "table.tex", "report.html")
    )


def test_tune_writes_its_scenario_and_fails_if_a_limit_is_passed():
    line = "tune decay.toml K=1,3 --runs 2 --fresh 2 --generations 2 --out a --json"
    data = followsuit(f"{line} --limit peak_input=9")
    assert fs.load("a/tuned.toml").get("controller.K") == data["values"]["controller.K"] != [[2.0]]
    assert data["fresh_seeds"] == [2, 3] and data["holds"]
    assert not followsuit(f"{line} --limit peak_input=0.001 --no-report", 1)["holds"]


def test_report_reopens_a_result():
    first = followsuit("run decay.toml --out a --no-report --json")
    assert followsuit("report a --csv --mat --json")["metrics"] == first["metrics"]
    assert {"report.html", "result.csv", "result.mat"} < {path.name for path in Path("a").iterdir()}


def test_ways_to_vary():
    texts = [
        "a.b=pd, pid",
        "c.d=[1,2],[3,4]",
        "e.f=linspace(0,1,3)",
        "g.h=geomspace(1,100,3)",
        "gain=Uniform(.5, 2)",
    ]
    assert parse_vary(texts) == {
        "a.b": ["pd", "pid"],
        "c.d": [[1, 2], [3, 4]],
        "e.f": [0, 0.5, 1],
        "g.h": [1, 10, 100],
        "controller.gain": fs.Uniform(0.5, 2),
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep decay.toml --vary cost.R", "has no values"),
        ("sweep decay.toml --vary cost.R=unifrom(1,2)", "Did you mean 'uniform'"),
        ("sweep decay.toml --vary cost.R=uniform(1)", "wrong arguments"),
        ("sweep decay.toml --vary cost.R=uniform(a,b)", "cannot be drawn"),
        ("sweep decay.toml --vary cost.R=geomspace(0,1,3)", "wrong arguments"),
        ("sweep decay.toml --vary cost.R=linspace(1,2,1e12)", "steps"),
        ("sweep decay.toml --limit rms_error", "Use a number"),
        ("sweep decay.toml --metric rms_eror", "Did you mean 'rms_error'"),
        ("sweep decay.toml --metric tool_drift", "no tool_drift"),
        ("compare decay.toml lqr lqr", "Two controllers"),
        ("tune decay.toml K=3", "two finite numbers"),
        ("report decay.toml", "not a followsuit result"),
    ],
)
def test_bad_input_exits_with_2(line, message):
    assert message in followsuit(line, 2)
