"""Logs as people save them, the model file, and the command."""

import json
from functools import cache

import numpy as np
import pytest
from arm_logs import LENGTHS, arm_scenario, two_link_log, waves
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app
from followsuit.identification.arm_log import read_log

TIME, ANGLES, TORQUES = two_link_log(np.arange(0, 10, 0.01))
PLAIN = np.vstack([TIME, ANGLES, TORQUES])
WITH_SPEEDS = np.vstack([TIME, ANGLES, 7 * ANGLES, TORQUES])
HEADER = "time,q1,q2,tau1,tau2"


def text(header=HEADER, columns=PLAIN):
    return "\n".join([header, *(",".join(map(repr, row)) for row in columns.T.tolist())]) + "\n"


def read(content, columns=None, agent=None):
    return read_log(content, "log.csv", ["shoulder", "elbow"], columns, agent)


def scaled(*factors):
    return PLAIN * np.array(factors)[:, None]


@pytest.mark.parametrize(
    "content",
    [
        text(),
        text(""),
        text("Zeit,a,b,c,d"),
        text("Torque 2,Angle 1,T,Torque 1,Angle 2", PLAIN[[4, 1, 0, 3, 2]]),
        text("t,elbow/position,shoulder/position,elbow/effort,shoulder/effort", PLAIN[[0, 2, 1, 4, 3]]),
        text("t,shoulder,elbow,shoulder_vel,elbow_vel,shoulder_torque,elbow_torque", WITH_SPEEDS),
        text("time,q1,q2,dq1,dq2,u1,u2", WITH_SPEEDS),
        text("timestamp,actual_q_0,actual_q_1,target_q_0,target_q_1,torque_0,torque_1", WITH_SPEEDS),
        text(
            "Time (ms),q1 [deg],q2_deg,tau1 (mN·m),tau2 (N m)", scaled(1e3, 180 / np.pi, 180 / np.pi, 1e3, 1)
        ),
        text(
            "%time,field.position0,field.position1,field.effort0,field.effort1",
            scaled(1e9, 1, 1, 1, 1) + np.eye(5, 1) * 1.7e18,
        ),
        "Arm log\n\n" + text().replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        text().replace("\n", ",ok\n") + "10.0,NaN,0,0,0,ok\n10.1,0.3\n",
        text() + text().splitlines()[-1],
    ],
    ids=lambda content: content[:24],
)
def test_other_spellings_give_the_same_log(content):
    log = read(content)
    assert np.vstack([log.time, log.states, log.inputs]) == pytest.approx(PLAIN, abs=1e-6)


def test_columns_and_agents_can_be_chosen():
    content = text("k,a,b,c,d,e,f", WITH_SPEEDS)
    assert read(content, ["K", "a", "3", "e", "f"]).inputs == pytest.approx(TORQUES)
    both = np.vstack([np.hstack([2 * PLAIN, PLAIN]), np.repeat([1, 2], len(TIME))])
    assert read(text(HEADER + ",agent", both), agent=2).states == pytest.approx(ANGLES)
    with pytest.raises(fs.ScenarioError, match="agents 1 and 2"):
        read(text(HEADER + ",agent", both))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (text("time,q1,q2,dq1,dq2"), "do not show the torques"),
        (text("", WITH_SPEEDS), "--columns"),
        (text("time,tau_a,tau_b,pos_a,pos_b"), "--columns"),
        (text("time,a2,a1,b2,b1"), "--columns"),
        (text("t,q1,q2,q3,tau1,tau2,tau3", WITH_SPEEDS), "do not show the angles"),
        (text("time,q1,q2,tau1 (A),tau2 (A)"), "Convert it to N m"),
        (text(columns=scaled(1, 57.3, 57.3, 1, 1)), "in degrees"),
        (text(columns=scaled(1e3, 1, 1, 1, 1)), r"time \(ms\)"),
        (text(columns=PLAIN.round(1)), "more digits"),
        (text() + "0.5,0,0,0,0\n", "goes back on line 1002"),
        (text() + "11,0,0,1e300,0\n", "on line 1002"),
        (text() + "11,0,oops,0,0\n", "'oops'"),
        (text(columns=PLAIN[:, :1]), "only one sample"),
        (text(columns=PLAIN[:, :100]), "Record 2.28 s or more"),
        (text(columns=scaled(1, 0, 0, 1, 1)), "at rest"),
        (text(columns=scaled(1, 1, 1, 0, 0)), "every torque is zero"),
    ],
    ids=lambda value: value[:24],
)
def test_a_log_that_cannot_be_used_is_refused_with_the_cause(content, words, tmp_path):
    (tmp_path / "log.csv").write_text(content)
    with pytest.raises(fs.ScenarioError, match=words):
        fs.identify(arm_scenario(), tmp_path / "log.csv")


@cache
def with_network():
    spring = 3 * np.sin(4 * ANGLES)
    return fs.identify(arm_scenario(), (TIME, ANGLES, TORQUES + spring + 0.2 * waves(TIME)[2]))


def test_a_scenario_uses_the_saved_model_for_its_controller_alone(tmp_path):
    """With no feedback left, the published law's first torque is the model's."""
    found, plain = with_network(), arm_scenario()
    q, v, a = np.array([[0.2, -0.1], [0.5, 0.4], [2.0, -1.0]])
    changes = {
        "leader.trajectory": [f"{q[j]} + {v[j]} * t + {a[j] / 2} * t^2" for j in range(2)],
        "agents.initial": [[*q, *v]],
        "controller": {"kind": "neural-smc-published", "network": False, "switching_gain": 0.0},
        "simulation.duration": 0.01,
    }
    friction = found.arm.value("viscous") * v + found.arm.value("coulomb")
    assert found.network is not None
    for model in (str(found.save(tmp_path / "model.json")), found.table()):
        scenario = fs.load(plain.set({**changes, "plant.model": model}).save(tmp_path / "copy.toml"))
        assert fs.simulate(scenario).inputs[0, :, 0] == pytest.approx(found.torque(q, v, a)[:, 0] - friction)
        assert (
            scenario.system.groups[0].plant.value("moments") == plain.system.groups[0].plant.value("moments")
        ).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "has version 2"),
        ({"format": "followsuit policy"}, "not an arm model"),
        ({"joints": ["a", "b"]}, "is for the joints 'a' and 'b'"),
        ({"moments": [[1.0]]}, "damaged"),
        ({"viscous": [float("nan"), 0]}, "damaged"),
        ({"coulomb": [-1, 0]}, "damaged"),
        ({"network": {"centres": []}}, "damaged"),
    ],
)
def test_a_damaged_model_is_refused(change, words, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(with_network().table() | change))
    with pytest.raises(fs.ScenarioError, match=words):
        arm_scenario().set({"plant.model": str(tmp_path / "model.json")})


def test_a_model_of_another_geometry_and_a_plant_that_is_no_arm_are_refused():
    with pytest.raises(fs.ScenarioError, match="other link lengths"):
        arm_scenario().set({"plant.model": with_network().table(), "plant.lengths": [2 * LENGTHS[0], 1.0]})
    with pytest.raises(fs.ScenarioError, match="not a model of this kind of plant"):
        fs.load("van-der-pol").set({"plant.model": with_network().table()})


def test_the_command_writes_a_model_and_a_report(tmp_path):
    (tmp_path / "<b>.csv").write_text(text())
    words = ["identify", str(arm_scenario().save(tmp_path / "arm.toml")), str(tmp_path / "<b>.csv")]
    done = CliRunner().invoke(build_app(), [*words, "--out", str(tmp_path / "out"), "--json"])
    assert done.exit_code == 0, done.output
    assert json.loads(done.stdout)["base_parameters"]["elbow viscous"]["value"] == pytest.approx(2, rel=0.01)
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count('class="charts"') == 4 and "&lt;b&gt;.csv" in page
    arm_scenario().set({"plant.model": str(tmp_path / "out" / "model.json")})
    assert (
        CliRunner().invoke(build_app(), [*words, "--out", str(tmp_path), "--window", "0.01"]).exit_code == 2
    )
