from pathlib import Path

import numpy as np
import pytest

import followsuit as fs


@pytest.fixture
def arms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return fs.Scenario(graph=[[0, 1], [1, 2]], plant={"kind": "two-link"}, leader={"trajectory": [0, 0]})


def recorded(arms, *columns, header="", **keys):
    np.savetxt("path.csv", np.column_stack(columns), delimiter=",", header=header, comments="")
    return arms.replace(leader={"file": "path.csv", **keys}).system.leader


def wave(t, order=0):
    return np.array([0.3 * w**order * np.cos(w * t + order * np.pi / 2) for w in (np.pi, 1.0)])


@pytest.mark.parametrize(("noise", "bounds"), [(0, [1e-6, 1e-4, 1e-2]), (1e-3, [1e-3, 1e-2, 0.1])])
def test_an_uneven_recording_gives_the_path_and_its_derivatives(arms, noise, bounds):
    random = np.random.default_rng(0)
    t = np.arange(0, 10, 0.01) + np.append(0, random.uniform(-0.004, 0.004, 999))
    leader = recorded(arms, 1.7e9 + t, *(wave(t) + noise * random.normal(size=(2, 1000))))
    inside = np.linspace(0.5, 9.5, 777)
    for order, bound in enumerate(bounds):
        assert np.abs(leader.states(inside, order)[:2] - wave(inside, order)).max() < bound


@pytest.mark.parametrize("times", [[0, 1], [0, 1, 1.1, 4, 9], np.arange(0, 30, 1.0)])
def test_waypoints_are_passed_through(arms, times):
    points = np.random.default_rng(0).uniform(-1, 1, (2, len(times)))
    np.testing.assert_allclose(recorded(arms, times, *points).states(times)[:2], points, atol=1e-9)


def test_a_path_that_ends_in_motion_brakes_smoothly_to_rest(arms):
    t = np.linspace(0, 2, 201)
    leader, after = recorded(arms, t, t, -t), np.arange(1.5, 4, 1e-3)
    (q, _, v, _), a = leader.states(after), leader.states(after, 2)[0]
    np.testing.assert_allclose(v[after <= 2], 1, atol=1e-6)
    assert np.abs(np.diff(a)).max() < 0.05 and np.all(np.diff(v) < 1e-6)
    assert not v[after > 2.7].any() and 2 < q[-1] < 2.4
    assert leader.states([1e6])[0, 0] == q[-1]


def test_a_gap_in_a_recording_is_bridged(arms):
    t = np.delete(np.arange(0, 10, 0.01), range(400, 430))
    inside = np.linspace(3.9, 4.4, 50)
    assert np.abs(recorded(arms, t, *wave(t)).states(inside)[:2] - wave(inside)).max() < 0.02


def test_smoothing_sets_what_counts_as_noise(arms):
    t = np.arange(0, 10, 0.01)
    ripple = 0.1 * np.sin(30 * t)
    assert np.abs(recorded(arms, t, ripple, t).states(t)[0] - ripple).max() < 1e-3
    assert np.abs(recorded(arms, t, ripple, t, smoothing=2).states(t[100:-100])[0]).max() < 0.01


def test_named_columns_may_come_in_any_order(arms):
    leader = recorded(arms, [2, 2], [0, 1], [1, 1], header="Q2,Time (s),q1")
    np.testing.assert_allclose(leader.start(), [1, 2, 0, 0], atol=1e-6)


T = np.arange(0, 2, 0.02)
Q1, Q2 = 2.5 + T, 0.3 * np.cos(T)
WRAPPED = (Q1 + np.pi) % (2 * np.pi) - np.pi


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Time [ms],q1 (°),joint_2_deg", [1e3 * T, *np.degrees([Q1, Q2])]),
        ("t,a,b\nms,deg,rad", [1e3 * T, np.degrees(Q1), Q2]),
        ("t / ms,Angle 1 in degrees,Angle 2 / rad", [1e3 * T, np.degrees(Q1), Q2]),
        ("# t_ms,q2,q1", [1e3 * T, Q2, Q1]),
        ("timestamp,elbow_joint,shoulder_joint", [1.7e12 + 1e3 * T, Q2, Q1]),
        ("dq1,q1,dq2,q2,time", [T, Q1, T, Q2, T]),
        ("timeMs,q[1],q[0]", [1e3 * T, Q2, Q1]),
        ("t,qd1(t),qd2(t)", [T, Q1, Q2]),
        ("time,2,1", [T, Q2, Q1]),
        (",time,a,b", [np.arange(len(T)), T, Q1, Q2]),
        ("time,q1,q2", [T, WRAPPED, Q2]),
        ("time,q1,q2", np.insert([T, Q1, Q2], 7, [T[6], Q1[6] + 1e-3, Q2[6]], axis=1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_spellings_give_the_same_path(arms, header, columns):
    np.testing.assert_allclose(recorded(arms, *columns, header=header).states(T)[:2], [Q1, Q2], atol=1e-5)


def test_a_state_is_converted_unless_the_unit_is_part_of_its_name(arms):
    plant = {"kind": "linear", "A": np.eye(3), "B": [1, 1, 1], "states": ["x", "v", "heading_deg"]}
    cars = arms.replace(plant=plant, leader={"state": [0, 0, 0]})
    leader = recorded(cars, [0, 1], [90, 90], [36, 36], [2, 2], header="t,heading_deg,v_km/h,x (km)")
    np.testing.assert_allclose(leader.start(), [2000, 10, 90])


def test_a_path_may_be_written_as_on_windows(arms, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "new.csv").write_text("0,1,2\n1,1,2\n")
    assert arms.set({"leader.file": r"data\new.csv"}).system.leader.start()[:2] == pytest.approx([1, 2])
    for name, fix in (("data\new.csv", "starts an escape"), ("data/news.csv", "Did you mean new.csv")):
        with pytest.raises(fs.ScenarioError, match=fix):
            arms.set({"leader.file": name})


@pytest.mark.parametrize(
    ("columns", "header", "message"),
    [
        (
            [[0, 1], [0, 0]],
            "",
            "2 columns. Give the time, then q1 and q2, or list their columns in leader.columns",
        ),
        ([[0, 1, 1], [0, 1, 2], [0, 0, 0]], "t,a,b", "does not advance in time on line 4"),
        ([[0]] * 3, "", "one row"),
        ([[0, 2, 1]] * 3, "", "does not advance in time on line 3"),
        ([[0, 1]] * 3, "time (days),a,b", "in 'days'. Convert it to s"),
        ([[0, 1]] * 3, "time,q1 (counts),q2", "in 'counts'. Convert it to rad or deg"),
        ([[0, 1]] * 4, "time,q1,q2,q3", "4 columns"),
        ([[0, 1]] * 3, "time,q1,dq1", "'dq1' where q2 belongs"),
        ([[0, 1]] * 3, "time,elbow,base", "'elbow' where q1 belongs"),
        ([[0, 1]] * 3, "time,elbow_cmd,shoulder_cmd", "'elbow_cmd' where q1 belongs"),
        ([[0, 1]] * 3, "time,ref2,ref1", "'ref2' where q1 belongs"),
        ([[0, 1]] * 3, "# Zeit,ref2,ref1", "'ref2' where q1 belongs"),
        ([[0, 1]] * 3, "time,left torque,right torque", "'left torque' where q1 belongs"),
        ([[0, 1]] * 3, "time,q1_in,q2", "last word may be a unit"),
        ([[0, 1], [0, 90], [0, 0]], "time,q1,q2", r"angle 90 on line 3.* \(deg\)"),
        ([np.arange(0, 990, 10), *np.zeros((2, 99))], "time,q1,q2", r"would last 980 s.* \(ms\)"),
    ],
)
def test_a_faulty_recording_is_refused(arms, columns, header, message):
    with pytest.raises(fs.ScenarioError, match=rf"leader\.file: path\.csv .*{message}"):
        recorded(arms, *columns, header=header)


def test_offsets_from_expressions_and_from_a_file_agree(arms):
    t = np.linspace(0, 3, 301)
    paths = np.array([[1 + np.sin(t), 0 * t], [0.5 * t, 2 + 0 * t]])
    np.savetxt("offsets.csv", np.column_stack([t, *paths.reshape(4, -1)]))
    for offsets in ([["1 + sin(t)", 0], ["0.5 * t", 2]], "offsets.csv"):
        system = arms.replace(agents={"offsets": offsets, "spread": 0}).system
        np.testing.assert_allclose(system.paths.sample(t), paths, atol=1e-5)
        np.testing.assert_allclose(system.initial, [[1, 0, 0, 0], [0, 2, 0, 0]], atol=1e-5)


@pytest.mark.parametrize(
    "header",
    [
        "t,agent1_q1,agent2_q1,agent1_q2,agent2_q2,agent1_q1_vel",
        "Time,Arm 1 shoulder,Arm 2 shoulder,Arm 1 elbow (rad),Arm 2 elbow (rad),note",
        "t,r0.joint1,r1.joint1,r0.joint2,r1.joint2,r0.dq1",
    ],
)
def test_offsets_are_found_by_their_titles(arms, header):
    Path("offsets.csv").write_text(f"{header}\n0,0.1,0.2,0.3,0.4,9\n1,0.1,0.2,0.3,0.4,9\n")
    paths = arms.set({"agents.offsets": "offsets.csv"}).system.paths
    np.testing.assert_allclose(paths.sample([0.5])[..., 0], [[0.1, 0.3], [0.2, 0.4]])


def test_offsets_whose_titles_read_two_ways_are_refused(arms):
    Path("offsets.csv").write_text("t,q1_1,q1_2,q2_1,q2_2\n0,1,2,3,4\n1,1,2,3,4\n")
    with pytest.raises(fs.ScenarioError, match="either number may be the agent's"):
        arms.set({"agents.offsets": "offsets.csv"})


@pytest.mark.parametrize("sample_time", [None, 0.001])
def test_agents_follow_a_recorded_leader_at_their_recorded_offsets(tmp_path, sample_time):
    t = np.linspace(0, 5, 501)
    np.savetxt(tmp_path / "leader.csv", np.column_stack([t, np.sin(t)]))
    np.savetxt(tmp_path / "offsets.csv", np.column_stack([t, t, -t]))
    scenario = fs.Scenario(
        graph=[[0, 1], [0, 2]],
        plant=(0, 1),
        leader={"file": tmp_path / "leader.csv"},
        agents={"offsets": tmp_path / "offsets.csv", "spread": 0},
        controller={"kind": "linear", "K": 1},
        simulation={"duration": 5, "sample_time": sample_time},
    )
    result = fs.simulate(scenario)
    t = result.time
    np.testing.assert_allclose(result.leader[0], np.sin(t), atol=1e-6)
    # x' = sin t ± t - x, from rest.
    wave, ramp = (np.sin(t) - np.cos(t) + np.exp(-t)) / 2, t - 1 + np.exp(-t)
    np.testing.assert_allclose(result.states[:, 0], [wave + ramp, wave - ramp], atol=sample_time or 2e-5)
