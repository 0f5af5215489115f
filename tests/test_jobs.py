"""Three whole jobs, with what each user would look for at the end."""

import json
import shutil
import subprocess
from pathlib import Path

import casadi as ca
import numpy as np
import pytest
from robots import robot_file
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app

CELL = """
graph = { kind = "ring", agents = 4, pinned = [1] }
plant = { kind = "urdf", file = "ur5.urdf" }
leader = { file = "path.csv" }
controller = { kind = "neural-smc" }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def followsuit(line, status=0):
    result = CliRunner().invoke(build_app(), f"{line} --json", catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def test_an_engineer_takes_four_ur5s_to_c():
    t = np.arange(0, 12, 0.008)
    home = np.array([0, -1.5, 1.5, -1.5, -1.5, 0])
    angles = home + np.sin(np.pi * t[:, None] / 12) ** 2 * np.sin(np.outer(t, np.linspace(0.5, 1, 6)))
    header = ",".join(["timestamp", *(f"actual_q_{joint}" for joint in range(6))])
    np.savetxt("path.csv", np.column_stack([8123.4 + t, angles]), "%.6f", ",", header=header, comments="")
    shutil.copy(robot_file("ur5_robot"), "ur5.urdf")
    Path("cell.toml").write_text(CELL)

    assert followsuit("run cell.toml --no-report")["metrics"]["rms_error"] < 1e-4
    result = fs.load_result("results/cell/result.npz")
    assert result.time[-1] == result.scenario.get("simulation.duration") == 13  # all of the recording
    joined = (result.time > 3) & (result.time < t[-1])
    recorded = [np.interp(result.time[joined], t, joint) for joint in angles.T]
    np.testing.assert_allclose(result.states[:, :6, joined], [recorded] * 4, atol=1e-3)
    assert result.scenario.set({"simulation.duration": 10}).system.settings.duration == 10

    assert followsuit("export cell.toml --out c", status=2)["error"]["key"] == "controller.output"
    assert followsuit("export cell.toml --output torque --out c", status=2)["error"]["key"] == "plant.drive"
    assert not Path("c").exists()
    followsuit("export cell.toml --output torque --set plant.drive.rotor_inertia=0.5 --out c")
    assert {path.name for path in Path("c").glob("*/agent*.c")} == {f"agent{k}.c" for k in range(5)}
    for node in ("c/agent0", "c/agent1", "c/agent4"):
        assert "passed" in subprocess.check_output(["make", "-sC", node, "CFLAGS=-O0", "test"], text=True)


class Cruise(fs.Law):
    def control(self, agent):
        e = agent.error / agent.degree
        return -0.5 * ca.tanh(e[0]) - 1.5 * e[1]


def test_a_researcher_sets_a_law_against_fadp_on_a_platoon():
    vehicles = np.arange(1, 51)
    platoon = fs.Scenario(
        graph={"kind": "chain", "agents": 50, "pinned": vehicles},
        plant=lambda x, u: [x[1], u[0] - 1e-3 * (x[1] ** 2 - 25**2)],
        leader={"state": [0, 25]},
        agents={"offsets": np.outer(vehicles, [-15, 0]), "spread": [2, 1]},
        simulation={"duration": 40},
    )
    comparison = fs.compare(platoon, {"Mine": Cruise(), "FADP": "fadp"}, runs=4)
    assert comparison.metrics["FADP"]["cost"] < comparison.metrics["Mine"]["cost"]
    for result in comparison.results.values():
        np.testing.assert_allclose(result.states[:, 0, -1], 25 * 40 - 15 * vehicles, atol=0.01)
    assert "FADP" in comparison.write_report("platoon.html").read_text(encoding="utf-8")


def test_a_student_reproduces_both_papers():
    def compared(line, metric):
        found = followsuit(f"compare {line} --no-report")["controllers"]
        return [entry["metrics"][metric] for entry in found.values()]

    pid, pd, repaired = compared("published-arms surface=pid surface=pd neural-smc", "rms_error")
    assert 100 * repaired < pid < pd < 0.05

    replayed = followsuit("replay published-game --no-report")
    assert np.abs(replayed["weights"]).max() > 0
    assert replayed["replay"]["metrics"]["rms_error"] < 1e-4
    printed, idle = compared("published-game fadp-published none", "cost")
    assert printed == pytest.approx(idle, rel=0.01)
