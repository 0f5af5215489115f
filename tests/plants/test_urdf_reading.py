"""URDFs as people save them load alike, and broken ones get a message with the cause."""

import re

import numpy as np
import pytest
from arm_numbers import rate
from scipy.spatial.transform import Rotation
from urdf_text import LIMIT, joint, link, random_tree, robot

import followsuit as fs
from followsuit.errors import ScenarioError
from followsuit.plants.urdf.assembly import urdf_arm
from followsuit.scenario.context import Context
from followsuit.scenario.tables.arm_tables import UrdfTable

PARTS = (
    joint("shoulder", "base", "upper"),
    joint("elbow", "upper", "fore", xyz="0.5 0 0"),
    link("upper", 2),
    link("fore", 1, xyz="0.25 0 0"),
)
PLAIN = robot(*PARTS)
LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))

SAME = {
    "byte order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "comment above the declaration": "\n<!-- Ärmchen -->\n" + PLAIN,
    "declared encoding": PLAIN.replace('"1.0"?', '"1.0" encoding="utf-16"?'),
    "default namespace": PLAIN.replace("<robot", '<robot xmlns="http://www.ros.org"'),
    "undeclared prefix": robot(*PARTS, "<gazebo><sensor:camera/></gazebo>"),
    "transmission": robot(*PARTS, '<transmission><joint name="elbow"><a>b</a></joint></transmission>'),
    "missing mesh": PLAIN.replace(
        "</link>", '<visual><geometry><mesh filename="no.stl"/></geometry></visual></link>'
    ),
    "any order": robot(*reversed(PARTS)),
    "spacing and exponents": PLAIN.replace('"0.5 0 0"', '" 5E-01\t+0\n -0. "'),
    "long axis": PLAIN.replace('"0 1 0"', '"0 2.5 0"'),
    "letter case": PLAIN.replace('"revolute"', '"Revolute"'),
    "capitals in names": PLAIN.replace("<origin xyz", "<Origin XYZ").replace("ixx", "Ixx"),
    "no limits": PLAIN.replace(LIMIT, ""),
    "endless limits": PLAIN.replace(LIMIT, '<limit lower="-inf" upper="inf" effort="-1" velocity="1e308"/>'),
}

BROKEN = {
    "not valid XML.*line 4": PLAIN.replace("</joint>", "</joints>"),
    "not valid XML": "",
    "holds <sdf>": "<sdf/>",
    "no inertia for any link": robot(*PARTS[:2], '<link name="upper"/><link name="fore"/>'),
    "both rpy and quat_xyzw": PLAIN.replace("<origin", '<origin quat_xyzw="0 0 0 1"'),
    "zero quaternion": PLAIN.replace('rpy="0 0 0"', 'quat_xyzw="0 0 0 0"'),
    "'fore' has quat='0 1 0 0' in <origin>": PLAIN.replace('"0.25 0 0"', '"0.25 0 0" quat="0 1 0 0"'),
    "unit='g' in <mass>": PLAIN.replace("<mass", '<mass unit="g"'),
    "efort='50'.*Did you mean 'effort'": PLAIN.replace("effort", "efort"),
    "<orgin> in <joint>.*mean <origin>": PLAIN.replace('<origin xyz="0.5', '<orgin xyz="0.5'),
    "<pose> in <inertial>": PLAIN.replace('<origin xyz="0.25', '<pose xyz="0.25'),
    "two <mass> tags": PLAIN.replace("<mass", '<mass value="9"/><mass'),
    "springs on joints": PLAIN.replace(LIMIT, '<dynamics spring_stiffness="5"/>'),
    "entity 'e0'": f'<!DOCTYPE robot [<!ENTITY e0 "ha">{LAUGHS}]><robot name="&e9;"/>',
    "xacro robot.urdf.xacro": robot(*PARTS, '<xacro:include filename="hand.xacro"/>'),
    "xacro template": PLAIN.replace("0.25 0 0", "${length/2} 0 0"),
    "'elbow' has xyz='0,5 0 0'": PLAIN.replace("0.5 0 0", "0,5 0 0"),
    "'upper' has value='nan'": PLAIN.replace('value="2"', 'value="nan"'),
    "'upper' has value=-2": PLAIN.replace('value="2"', 'value="-2"'),
    "link 'fore' has no positive inertia": robot(*PARTS[:3], '<link name="fore"/>'),
    "inertia for the joint 'elbow'": robot(*PARTS[:3], link("fore", 1, xyz="0 1 0")),
    "looks like degrees": PLAIN.replace('rpy="0 0 0"', 'rpy="90 0 0"'),
    "look like degrees": PLAIN.replace(LIMIT, '<limit lower="-170" upper="170"/>', 1),
    "between the tags of <mass>": PLAIN.replace('<mass value="2"/>', "<mass>2</mass>"),
    "between the tags of <axis>": PLAIN.replace('<axis xyz="0 1 0"/>', "<axis><xyz>0 1 0</xyz></axis>"),
    "zero axis": PLAIN.replace('"0 1 0"', '"0 0 0"'),
    "'fore', which is no link": robot(*PARTS[:3]),
    "Two links are named 'upper'": robot(*PARTS, PARTS[2]),
    "'base' and 'stray' are not joined": robot(*PARTS, link("stray", 1)),
    "child of both": robot(*PARTS, joint("brace", "base", "fore")),
    "in a loop": robot(*PARTS, link("a", 1), joint("j", "a", "a")),
    "type 'ball'": PLAIN.replace("revolute", "ball"),
    "'shoulder' is floating": PLAIN.replace("revolute", "floating"),
    "limits 3 to -3": PLAIN.replace('lower="-3" upper="3"', 'lower="3" upper="-3"'),
    "mimics itself": robot(*PARTS, link("a", 1), joint("j", "fore", "a", inner='<mimic joint="j"/>')),
    "No joint moves": PLAIN.replace("revolute", "fixed"),
    "has no <link>": '<robot name="r"/>',
    "65 joints move": robot(*(link(f"l{k}", 1) + joint(f"j{k}", "base", f"l{k}") for k in range(65))),
}


def build(folder, text, name="arm.urdf", **keys):
    (folder / name).write_bytes(text.encode())
    return UrdfTable(file=name, **keys).build(Context(folder=folder))


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_way_a_file_was_saved_does_not_matter(text, tmp_path):
    x, u = [0.3, -0.8, 1.0, 2.0], [1.0, 0.5]
    np.testing.assert_allclose(rate(build(tmp_path, text), x, u), rate(urdf_arm(PLAIN), x, u))


@pytest.mark.parametrize(("cause", "text"), BROKEN.items(), ids=BROKEN)
def test_a_broken_file_is_refused_with_the_cause(cause, text, tmp_path):
    with pytest.raises(ScenarioError, match=cause):
        build(tmp_path, text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "arm.urdf.xacro"}, "Expand it with"),
        ({"joints": ["elbo"]}, "plant.joints.*Did you mean 'elbow'"),
        ({"joints": ["elbow", "elbow"]}, "listed twice"),
        ({"tool": "for"}, "plant.tool.*Did you mean 'fore'"),
        ({"tool": "base"}, "No joint moves the link"),
    ],
)
def test_a_bad_key_is_named(keys, message, tmp_path):
    with pytest.raises(ScenarioError, match=message):
        build(tmp_path, PLAIN, **keys)


def test_limits_come_from_the_file_unless_the_scenario_has_its_own(tmp_path):
    arm = build(tmp_path, PLAIN, velocity_limit=[1.0, 1.5])
    assert arm.torque_limit.tolist() == [50, 50]
    assert (arm.limits.lower.tolist(), arm.limits.velocity.tolist()) == ([-3, -3], [1, 1.5])


def test_limits_that_an_exporter_left_at_zero_mean_none():
    arm = urdf_arm(PLAIN.replace(LIMIT, '<limit lower="0" upper="0" effort="0" velocity="0"/>'))
    assert np.isinf([arm.torque_limit, arm.limits.upper, arm.limits.velocity]).all()


@pytest.mark.parametrize(
    ("declared", "name"),
    [("ISO-8859-1", "Länge"), ("UTF-16", "Länge"), ("Shift_JIS", "肘"), ("GB2312", "肘")],
)
def test_a_declared_encoding_is_read_and_survives_a_saved_copy(declared, name, tmp_path):
    text = PLAIN.replace('"1.0"?', f'"1.0" encoding="{declared}"?').replace("elbow", name)
    (tmp_path / "arm.urdf").write_bytes(text.encode(declared))
    plant = {"kind": "urdf", "file": str(tmp_path / "arm.urdf")}
    scenario = fs.Scenario(graph=[[0, 1]], plant=plant, leader={"trajectory": [0, 0]})
    for loaded in (scenario, fs.load(scenario.save(tmp_path / "copy.toml"))):
        assert loaded.system.plant_of(1).joints == ("shoulder", name)


@pytest.mark.parametrize("seed", range(4))
def test_a_quaternion_turns_a_joint_or_an_inertia_as_its_angles_would(seed):
    def as_quaternion(match):
        turn = Rotation.from_euler("xyz", np.array(match[1].split(), dtype=float))
        return f'quat_xyzw="{" ".join(map(str, -3 * turn.as_quat()))}"'

    text = random_tree(seed)
    arm, turned = urdf_arm(text), urdf_arm(re.sub(r'rpy="([^"]*)"', as_quaternion, text))
    x, u = np.sin(np.arange(2 * len(arm.joints))), np.ones(len(arm.joints))
    np.testing.assert_allclose(rate(turned, x, u), rate(arm, x, u), rtol=1e-9)


def test_the_limits_of_version_1_2_are_read():
    text = PLAIN.replace(LIMIT, '<limit upper="2" acceleration="5" deceleration="4"/>', 1)
    text = text.replace(LIMIT, '<limit lower="-1" upper="1" acceleration="7"/>')
    old, new = (urdf_arm(text.replace("<robot", f'<robot version="{v}"')).limits for v in ("1.0", "1.2"))
    assert new.acceleration.tolist() == [4, 7]
    assert (old.lower.tolist(), new.lower.tolist()) == ([0, -1], [-np.inf, -1])


def test_a_vendors_attributes_are_named_in_a_note(tmp_path):
    extra = '<limit effort="50" jerk="9" drake:acceleration="2"/><dynamics K="7000" damping="0"/>'
    (tmp_path / "arm.urdf").write_text(PLAIN.replace(LIMIT, extra).replace("<axis", '<axis rpy="0 0 0"'))
    plant = {"kind": "urdf", "file": str(tmp_path / "arm.urdf")}
    scenario = fs.Scenario(graph=[[0, 1]], plant=plant, leader={"trajectory": [0, 0]})
    for changed in (scenario, scenario.set({"simulation.duration": 1})):
        (note,) = changed.notes
        assert "rpy in <axis>; jerk and drake:acceleration in <limit>; k in <dynamics>" in note
