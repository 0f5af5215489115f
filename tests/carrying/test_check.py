"""What is refused before anything moves."""

import numpy as np
import pytest
from scipy.optimize import nnls

import followsuit as fs
from followsuit.carrying.clearance import distances

CARRY = fs.load("carry").set({"simulation.duration": 6.0})
GRIPS = CARRY.get("object.grips")
NEARER = [[0.7 * x, 0.7 * y, *rest] for x, y, *rest in CARRY.get("plant.base")]


def path(x="0", y="0", z="0.2"):
    return {"leader.pose": [x, y, z, "0", "0", "0"]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (path(x="2"), r"At 0 s, the grip of arm 1 is out of reach.*full stretch"),
        (path(x="0.1 * t^2"), r"At 1\.\d+ s, arm 1 finds its grip out of reach.*'elbow_pitch'"),
        (path(y="0.01 * t^2 * sin(14 * t)"), r"arm \d finds the path too fast: the joint '\w+'"),
        (path(x="0.05 * sign(t - 3)"), r"At 3 s, arm \d finds the path too fast.*it jumps"),
        (path(x="sqrt(2 - t)"), "At 2 s the pose or its rate is not finite"),
        (path(z="0.2 - 0.02 * t^2"), r"At 3\.02 s, the object would touch the floor"),
        ({"object.mass": 200.0, "object.model": None}, "At 0 s, arm 1 finds the load too heavy.*shoulder"),
        ({"object.size": [1.7, 0.6, 0.04]}, "arm 1 would touch the object"),
        (
            {
                "object.grips": [
                    [0.1 - 0.1 * (k == 0), y / 8, *rest] for k, (_, y, *rest) in enumerate(GRIPS)
                ],
                "plant.base": NEARER,
                "plant.model": None,
            },
            r"arm \d would touch arm \d",
        ),
        ({"object.grips": GRIPS[:2]}, "2 rows for 3 agents"),
        ({"object.grips": [[*row[:4], 180, 0] for row in GRIPS]}, "look like degrees"),
        ({"object.grips": [GRIPS[0], *GRIPS[:2]]}, "arms 1 and 2 are at the same place"),
        ({"agents.initial": [[0, 0.3, 0, 1.6, 0, 0.8, 0]] * 3}, "do not fit object.grips"),
        ({"controller.model": "none"}, "would let the object sag"),
        ({"graph.kind": "chain"}, "Arm 1 could never hear of arm 2"),
    ],
)
def test_a_bad_job_is_refused_by_check_and_by_a_node(changes, message):
    for start in (fs.Scenario.check, lambda scenario: fs.node(scenario, 1)):
        with pytest.raises(fs.ScenarioError, match=message):
            start(CARRY.set(changes))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ("0.3 * cos(0.3 * t)", r"At [45]\.\d+ s, arm 1 is singular: the joint"),
        ("1.7 - 0.28 * cos(8 * t)", "arm 1 nears a singular pose too fast with the joint"),
    ],
)
def test_a_path_must_keep_away_from_singular_poses(x, message):
    scenario = fs.Scenario(
        graph=[[0, 1]],
        plant={"kind": "two-link"},
        object={"grips": [[0, 0, 0]]},
        leader={"pose": [x, "0.001", "0", "0", "0", "0"]},
        controller="neural-smc",
    )
    with pytest.raises(fs.ScenarioError, match=message):
        scenario.check()


def test_check_says_which_shapes_it_used(tmp_path):
    assert "Clearance is measured to capsules" in " ".join(CARRY.check())
    ball = '<collision><geometry><sphere radius="0.01"/></geometry></collision></link>'
    (tmp_path / "arm.urdf").write_text(CARRY.files["seven-joint.urdf"].replace("</link>", ball))
    notes = CARRY.set({"plant.file": str(tmp_path / "arm.urdf")}).check()
    assert "Clearance is measured to the URDF's collision shapes, for agents 1, 2 and 3." in notes


def test_distances_to_hulls_match_least_squares():
    random = np.random.default_rng(0)
    hulls = random.normal(size=(200, 9, 3)) + random.normal(0, 1.5, (200, 1, 3))

    def support(sets, directions):
        return hulls[sets, np.einsum("spi,si->sp", hulls[sets], directions).argmax(axis=1)]

    found = distances(support, hulls[:, 0], lambda sets, least, most: most >= 0)
    shares = [nnls(np.vstack([hull.T, np.full(9, 1e4)]), [0, 0, 0, 1e4])[0] for hull in hulls]
    expected = np.linalg.norm(np.einsum("sp,spi->si", shares, hulls), axis=1)
    assert 10 < (expected < 1e-6).sum() < 190
    np.testing.assert_allclose(found, expected, atol=2e-5)
