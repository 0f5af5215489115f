"""What an arm's own file says about the path that it can take."""

import numpy as np
import pytest
from urdf_text import joint, link, robot

import followsuit as fs
from followsuit.laws.torque_limits import require_enough_torque


def pendulum(folder, mass, trajectory, law="neural-smc", kind="revolute", **tables):
    """A point mass at 0.5 m, level at zero, on a joint that is limited to 50 N m."""
    (folder / "arm.urdf").write_text(robot(joint("pivot", "base", "rod", kind), link("rod", mass, "0.5 0 0")))
    plant = {"kind": "urdf", "file": str(folder / "arm.urdf"), **tables.pop("plant", {})}
    graph = [[0, 1], [1, 2]]
    return fs.Scenario(
        graph=graph, plant=plant, leader={"trajectory": [trajectory]}, controller=law, **tables
    )


def require(scenario):
    require_enough_torque(scenario.system.design(scenario.system.groups[0]))


@pytest.mark.parametrize("law", ["neural-smc", "sliding-mode", {"kind": "linear", "K": [[25, 5]]}])
def test_an_arm_too_weak_for_its_weight_is_refused_under_any_law(law, tmp_path):
    weak = pendulum(tmp_path, 12, "0", law)
    for call in (fs.Scenario.check, fs.simulate):
        with pytest.raises(fs.ScenarioError, match=r"plant\.torque_limit: .* 58\.9 N m .*'pivot'.* 50 N m"):
            call(weak)
    weak.set({"plant.torque_limit": 60}).check()
    weak.replace(controller="none").check()


def test_the_agent_whose_pose_is_too_heavy_is_named(tmp_path):
    upright = pendulum(tmp_path, 12, "pi / 2")
    require(upright)
    with pytest.raises(
        fs.ScenarioError, match=r"agent 2 would need 58\.9 N m at joint 1 \('pivot'\).* 50 N m"
    ):
        require(upright.set({"agents.offsets": [[0], [-np.pi / 2]]}))


def test_a_path_that_is_too_quick_is_refused(tmp_path):
    # 1 kg m² times 0.1 * 25² rad/s².
    scenario = pendulum(tmp_path, 4, "0.1 * sin(25 * t)", plant={"gravity": 0})
    with pytest.raises(fs.ScenarioError, match=r"torque_limit: .* 62\.5 N m .* to follow"):
        require(scenario)
    require(scenario.set({"plant.torque_limit": 63}))


@pytest.mark.parametrize("law", ["neural-smc", "sliding-mode", {"kind": "linear", "K": [[25, 5]]}])
def test_a_continuous_joint_goes_the_short_way(law, tmp_path):
    agents = {"initial": [[-3.1], [3.0 + 4 * np.pi]]}
    result = fs.simulate(pendulum(tmp_path, 1, "3.1", law, "continuous", plant={"gravity": 0}, agents=agents))
    angles = result.states[:, 0]
    np.testing.assert_allclose(angles[:, -1] - angles[:, 0], [6.2 - 2 * np.pi, 0.1], atol=1e-3)
    assert np.ptp(angles, axis=1).max() < 0.3 and result.metrics["rms_error"] < 1e-3
