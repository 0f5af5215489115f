"""The printed sliding-mode law: the paper's example, and its equations written out again."""

import numpy as np
import pytest
from arm_numbers import rigid

import followsuit as fs
from followsuit.plants.two_link import two_link


@pytest.mark.parametrize(("surface", "error"), [("pid", 1.92e-2), ("pd", 3.45e-2)])
def test_the_published_example_and_the_harm_that_its_network_does(surface, error):
    scenario = fs.load("published-arms").set({"controller.surface": surface})
    assert fs.simulate(scenario).metrics["rms_error"] == pytest.approx(error, rel=0.03)
    assert fs.simulate(scenario.set({"controller.network": False})).metrics["rms_error"] < error / 2


def test_every_tick_follows_equations_18_and_25():
    K, W, offset = (
        np.array([[10.0, 2.0], [2.0, 5.0]]),
        np.array([[1.0, -2.0], [0.5, 3.0]]),
        np.array([0.2, -0.1]),
    )
    changes = {"gain": K.tolist(), "initial_weights": W.tolist(), "widths": [3.0, 5.0], "mass_scale": 1.2}
    scenario = fs.load("published-arms").set(
        {
            **{f"controller.{key}": value for key, value in changes.items()},
            "agents.offsets": [offset.tolist()] * 5,
            "simulation.duration": 0.02,
            "simulation.record_time": 0.001,
        }
    )
    result, z, L1, L2 = fs.simulate(scenario), np.zeros(2), np.array([2.0, 3.0]), np.array([3.0, 4.0])
    for tick, t in enumerate(result.time[:-1]):
        q, v = np.split(result.states[1, :, tick], 2)
        e, e_rate = q - offset + 0.3 * np.cos(np.pi * t), v - 0.3 * np.pi * np.sin(np.pi * t)
        s, a_r = e_rate + L1 * e + L2 * z, 0.3 * np.pi**2 * np.cos(np.pi * t) - L1 * e_rate - L2 * e
        (D, C, G), sigma = rigid(two_link(gravity=10.0), q, v), np.exp(-(((s - 0.01) / [3, 5]) ** 2))
        torque = 1.2 * (D @ a_r + C @ (v - s) + G) - K @ s - 2 * s / np.linalg.norm(s) + 1.1 * W @ sigma
        np.testing.assert_allclose(result.inputs[1, :, tick], torque, rtol=1e-10)
        np.testing.assert_allclose(result.signals["surface"][1, :, tick], s, rtol=1e-10)
        np.testing.assert_allclose(result.signals["weights"][1, :, tick], W.ravel(), rtol=1e-10)
        z, W = z + 0.001 * e, W - 0.001 * 0.1 * np.outer(s, sigma)


def test_an_arm_that_starts_on_the_surface_gets_a_finite_torque():
    changes = {"agents.initial": [[-0.3, -0.3]] * 5, "simulation.duration": 0.1}
    result = fs.simulate(fs.load("published-arms").set(changes))
    assert not result.signals["surface"][:, :, 0].any()
    assert np.abs(result.inputs).max() < 100


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graph": {"kind": "ring", "agents": 5, "pinned": [1, 2, 3]}}, "none to agents 4 and 5"),
        ({"controller.lambda1": [1.0, 2.0, 3.0]}, "controller.lambda1.*2 joints"),
        ({"controller.initial_weights": [[1.0, 2.0], [3.0]]}, "controller.initial_weights.*2 by 2"),
    ],
)
def test_what_it_refuses(changes, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.load("published-arms").set(changes).check()
