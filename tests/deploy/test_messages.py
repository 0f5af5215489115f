"""What a node does with messages and measurements that it should not believe."""

import io

import numpy as np
import pytest
from node_loops import arms, oscillators

import followsuit as fs

X = np.array([0.5, 0.0])


@pytest.fixture(scope="module")
def scenario():
    return oscillators({"kind": "linear", "K": [1.0, 2.0]}, links={"extrapolate": False})


def says(scenario, agent, t, x=(0.1, 0.2)):
    return fs.node(scenario, agent).step(t, x)[1]


def changed(message, place, value):
    numbers = np.frombuffer(message).copy()
    numbers[place] = value
    return numbers.tobytes()


def test_a_good_message_enters_the_law(scenario):
    node = fs.node(scenario, 2)
    assert (node.senders, node.receivers, node.status) == ((1,), (3,), "starting")
    assert node.step(10.0, X, {})[0] == 0
    u, _ = node.step(10.001, X, {1: bytearray(says(scenario, 1, 10.0))})
    assert u == pytest.approx(-0.5 * (1 * (0.5 - 0.1) + 2 * (0 - 0.2)))
    assert (node.status, node.counts["accepted"]) == ("tracking", 1)
    assert node.step(10.6, X)[0] == 0, "it has expired"
    for tick in range(500):
        node.step(10.601 + tick / 1000, X)
    assert node.status == "stopped"
    node.step(11.2, X, {1: says(scenario, 1, 11.2)})
    assert node.status == "tracking"


BAD = {
    "repeated": [lambda s: {1: says(s, 1, 10.0, (9, 9))}],
    "stale": [lambda s: {1: says(s, 1, 9.999, (9, 9))}, lambda s: {1: says(s, 1, 1.0)}],
    "early": [lambda s: {1: says(s, 1, 1e9, (9, 9))}],
    "foreign": [lambda s: {3: says(s, 3, 10.001)}, lambda s: {0: says(s, 0, 10.001)}, lambda s: {"1": b""}],
    "malformed": [
        *(
            lambda s, junk=junk: {1: junk}
            for junk in (None, b"", "text", 5, [1.0], {}, np.zeros(5), bytes(40))
        ),
        lambda s: {1: says(s, 1, 10.001)[:-1]},
        lambda s: {1: says(s, 1, 10.001) + bytes(8)},
        lambda s: {1: says(s, 3, 10.001)},
        *(
            lambda s, k=k, value=value: {1: changed(says(s, 1, 10.001), k, value)}
            for k in range(5)
            for value in (np.nan, -np.inf, 1e300)
        ),
    ],
}


@pytest.mark.parametrize("fate", BAD)
def test_bad_messages_are_counted_and_change_nothing(scenario, fate):
    for make in BAD[fate]:
        node = fs.node(scenario, 2)
        before, _ = node.step(10.0, X, {1: says(scenario, 1, 10.0)})
        assert node.step(10.001, X, make(scenario))[0] == before
        assert {name: n for name, n in node.counts.items() if n} == {"accepted": 1, fate: 1}
        node.step(10.002, X, {1: says(scenario, 1, 10.001)})
        assert node.counts["accepted"] == 2


def test_an_old_first_message_is_stale(scenario):
    node = fs.node(scenario, 2)
    assert node.step(10.0, X, {1: says(scenario, 1, 2.0)})[0] == 0
    assert (node.counts["stale"], node.status) == (1, "starting")


def test_before_time_zero_nobody_is_heard_by_default(scenario):
    assert fs.node(scenario, 2).step(-5.0, X)[0] == 0


@pytest.mark.parametrize(
    "measurement", [None, 1.0, [1.0], [1, 2, 3], [[1, 2]], np.ones((2, 1)), "ab", [1j, 0]]
)
def test_a_wrong_shape_raises_and_changes_nothing(scenario, measurement):
    node = fs.node(scenario, 2)
    saved = node.save()
    with pytest.raises(ValueError, match=r"needs shape \(2,\): x and v"):
        node.step(0.0, measurement, {1: says(scenario, 1, 0.0)})
    assert np.array_equal(*(np.load(io.BytesIO(s))["state"] for s in (saved, node.save())))


def test_encoders_give_angles_alone():
    node = fs.node(arms(sensors={"encoder_bits": 17}), 1)
    assert node.measured == ("q1", "q2")
    with pytest.raises(ValueError, match="q1 and q2"):
        node.step(0.0, np.zeros(4))


@pytest.mark.parametrize("agent", [-1, 4, 1.0, "1", True, None])
def test_an_unknown_agent_is_refused(scenario, agent):
    with pytest.raises(fs.ScenarioError, match="Use 1 to 3, or 0 for the leader"):
        fs.node(scenario, agent)


def test_whatever_comes_the_torque_is_finite_and_within_its_limits():
    scenario, random = arms(controller__torque_rate_limit=[500.0, 200.0]), np.random.default_rng(0)
    for _ in range(20):
        leader, node, torques = fs.node(scenario, 0), fs.node(scenario, 1), []
        for tick in range(200):
            t, x = tick / 1000, random.normal(size=4) * 10.0 ** random.choice([0, 0, 3, 25])
            if tick > 50 and random.random() < 0.05:
                x[random.integers(4)] = random.choice([np.nan, np.inf, 1e300])
            message = changed(
                leader.step(t)[1], random.integers(3, 12), random.normal() * 10.0 ** random.integers(29)
            )
            if tick == 150:
                node.reset()
            u, said = node.step(t, x, {0: message})
            torques.append(u)
            assert np.isfinite(np.frombuffer(said)).all()
        assert (np.abs(torques) <= [80, 40]).all()
        assert (np.abs(np.diff(torques, axis=0)) <= np.array([0.5, 0.2]) + 1e-12).all()
        assert all(np.isfinite(value).all() for value in node.memory.values())
