import numpy as np
from networks import alone


def test_a_free_leader_is_previewed_along_its_solution():
    leader = alone(["y", "-x + u"], [0, 0], 5, {"state": [1, 0]}).system.leader
    t = np.linspace(0, 5, 11)
    np.testing.assert_allclose(leader.states(t), [np.cos(t), -np.sin(t)], atol=1e-6)
    np.testing.assert_allclose(leader.states(t[1:], 1)[1], -np.cos(t[1:]), atol=1e-6)


def test_a_leader_that_friction_stops_is_previewed_at_rest():
    leader = alone(["y", "-sign(y) + u"], [0, 0], 5, {"state": [0, 1]}).system.leader
    t = np.linspace(0, 5, 5001)
    moving = np.minimum(t, 1)
    np.testing.assert_allclose(leader.states(t), [moving - moving**2 / 2, 1 - moving], atol=2e-3)
