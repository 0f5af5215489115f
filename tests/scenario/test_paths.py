"""The shape of a path between its rows, and the signals that follow from those in its file."""

import numpy as np
import pytest
from urdf_text import joint, link, robot

import followsuit as fs

CYCLE = np.interp(np.arange(121), [10, 15, 40, 44, 60, 65, 100, 104], [0, 15, 15, 0, 0, 12, 12, 0])
"""Speeds, one a second."""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def chain(*states):
    return {"kind": "equations", "states": list(states), "inputs": ["u"], "dynamics": [*states[1:], "u"]}


def led(plant, header, *columns, **keys):
    np.savetxt("path.csv", np.column_stack(columns), delimiter=",", header=header, comments="")
    return fs.Scenario(graph=[[0, 1]], plant=plant, leader={"file": "path.csv", **keys})


def turntable(kind):
    with open("arm.urdf", "w") as file:  # noqa: PTH123
        file.write(robot(joint("table", "base", "top", kind, axis="0 0 1"), link("top", 2)))
    return {"kind": "urdf", "file": "arm.urdf"}


def test_waypoints_keep_their_dwells_and_are_at_rest_at_both_ends():
    times = [0, 3, 4, 7, 8, 11]
    scenario = led({"kind": "two-link"}, "", times, [0, 0, 1, 1, 0, 0], [0, 1, 2, 3, 4, 5])
    t = np.linspace(0, 13, 1301)
    q, ramp, v, _ = scenario.system.leader.states(t)
    assert q.min() == 0 and q.max() == 1 and ramp[-1] == 5
    assert not v[(t <= 3) | ((t >= 4) & (t <= 7)) | (t >= 8)].any()
    assert not scenario.system.leader.states([0, 11], 1).any() and not scenario.notes


@pytest.mark.parametrize("seed", range(12))
def test_between_two_rows_a_path_moves_only_one_way_and_smoothly(seed):
    random = np.random.default_rng(seed)
    rows, scale = random.choice([2, 3, 9, 80]), 10.0 ** random.integers(-9, 9)
    times = np.cumsum(np.append(0, random.uniform(0.3, 3, rows - 1))).round(random.choice([1, 15]))
    points = random.normal(size=rows)[np.maximum.accumulate(np.arange(rows) * (random.random(rows) < 0.7))]
    leader = led(chain("x"), "", times, scale * points).system.leader
    t = np.linspace(times[:-1], times[1:], 60, axis=1)
    x = leader.states(t.ravel())[0].reshape(t.shape) / scale
    np.testing.assert_allclose(x[:, 0], points[:-1], atol=1e-4)
    assert (np.diff(x) * np.sign(np.diff(points))[:, None] > -1e-5).all()
    assert np.ptp(x[np.diff(points) == 0], axis=1).max(initial=0) < 1e-12
    before, after = (leader.states(times[1:] + side, 2)[0] / scale for side in (-1e-9, 1e-9))
    np.testing.assert_allclose(before, after, atol=1e-4)


@pytest.mark.parametrize("rate", [1, 10, 100])
def test_an_exact_table_is_passed_through(rate):
    times = np.arange(120 * rate + 1) / rate
    speeds = np.interp(times, np.arange(121), CYCLE)
    scenario = led(chain("speed"), "time,speed", times, speeds)
    np.testing.assert_allclose(scenario.system.leader.states(times)[0], speeds, atol=1e-9)
    between = scenario.system.leader.states(np.linspace(0, 125, 9999))
    assert between.min() > -1e-12 and between.max() < 15 + 1e-12 and not scenario.notes


def test_a_table_of_steps_does_not_ring():
    times = np.arange(500) / 100
    x = led(chain("x"), "", times, times // 1 % 2).system.leader.states(np.linspace(0, 6, 9999))
    assert x.min() > -1e-12 and x.max() < 1 + 1e-12


def test_an_encoders_counts_are_smoothed_although_it_rests():
    times, count = np.arange(4000) / 1000, 2 * np.pi / 2**17
    angles = np.sin(np.pi * (times - 1).clip(0, 2) / 2) ** 4
    leader = led(chain("x"), "", times, count * np.round(angles / count)).system.leader
    exact = np.gradient(np.gradient(angles, times), times)
    assert np.abs(leader.states(times, 2)[0] - exact).max() < 0.1


def test_a_lossy_fit_reports_its_residual_and_can_be_turned_off():
    times = np.arange(1000) / 100
    noisy = np.sin(times) + 0.01 * np.random.default_rng(0).normal(size=1000)
    scenario = led(chain("x"), "time,x", times, noisy)
    miss = scenario.system.leader.states(times)[0] - noisy
    assert f"for x: {miss.std():.2g} RMS, and {np.abs(miss).max():.2g} at" in scenario.check()[0]
    exact = scenario.set({"leader.smoothing": 0})
    np.testing.assert_allclose(exact.system.leader.states(times)[0], noisy, atol=1e-9)


@pytest.mark.parametrize(
    ("states", "header", "keys"),
    [
        (("position", "speed"), "time,speed,grade,road", {}),
        (("position", "speed", "acceleration"), "time,speed_mps,grade,road", {}),
        (("x", "v", "a"), "time,Velocity (m/s),grade,road", {}),
        (("x", "v", "a"), "cycSecs,cycMps,grade,road", {"columns": {"time": "cycSecs", "v": "cycMps"}}),
    ],
)
def test_a_table_of_speeds_gives_the_position_and_the_acceleration(states, header, keys):
    leader = led(chain(*states), header, np.arange(121), CYCLE, *np.zeros((2, 121)), **keys).system.leader
    assert leader.states([30])[:, 0] == pytest.approx([262.5, 15, 0][: len(states)])
    t = np.linspace(0, 130, 777)
    np.testing.assert_allclose(leader.states(t, 1)[:-1], leader.states(t)[1:], atol=1e-9)


def test_waypoints_take_their_slopes_from_a_column_of_speeds():
    leader = led(chain("x", "v"), "t,x,v", [0, 10], [0, 20], [2, 2]).system.leader
    np.testing.assert_allclose(leader.states([0, 1, 7]), [[0, 2, 14], [2, 2, 2]], atol=1e-12)


@pytest.mark.parametrize(
    ("header", "keys", "message"),
    [
        (
            "t,cycMps,cycGrade,cycDistance",
            {},
            "'cycmps' as x and 'cycgrade' as v, but the second is not the rate",
        ),
        ("t,speed,grade,odometer", {}, "'odometer', which may be x"),
        ("t,a,b,c", {"columns": ["t", "a"]}, "List the time, then x, v and z"),
        ("t,a,b,c", {"columns": {"vv": "a"}}, r"leader\.columns\.vv.*Did you mean 'v'"),
        ("t,a,b,c", {"columns": {"x": "a", "v": 2}}, "named twice"),
    ],
)
def test_a_guess_that_the_file_contradicts_is_refused(header, keys, message):
    with pytest.raises(fs.ScenarioError, match=message):
        led(chain("x", "v", "z"), header, np.arange(121), CYCLE, 0 * CYCLE, CYCLE.cumsum() / 1e3, **keys)


@pytest.mark.parametrize(
    ("kind", "angles", "end"),
    [
        ("continuous", [3.0, 3.1, -3.1], 2 * np.pi - 3.1),
        ("continuous", [0.2, 0.1, 6.2], 6.2 - 2 * np.pi),
        ("continuous", [0, 0, 2 * np.pi], 2 * np.pi),
        ("continuous", [0, 4, 8], 8),
        ("continuous", [0, -1.6, 1.6], 1.6),
        ("revolute", [2.9, 2.9, -2.9], -2.9),
    ],
)
def test_waypoints_of_a_continuous_joint_go_the_short_way(kind, angles, end):
    assert led(turntable(kind), "", [0, 1, 2], angles).system.leader.states([2])[0, 0] == pytest.approx(end)
