"""An arm from an MJCF file moves as MuJoCo moves it."""

import casadi as ca
import mujoco
import numpy as np
import pytest
from arm_numbers import rate

import followsuit as fs

ARM = """<mujoco>
<default><joint armature="0.3" damping="0.5" frictionloss="0.7" axis="0 1 0"/></default>
<worldbody><body name="upper">
  <joint name="shoulder" range="-90 45"/><geom type="capsule" fromto="0 0 0 0.5 0 0" size="0.04"/>
  <body name="fore" pos="0.5 0 0">
    <joint name="elbow" armature="0.1"/><geom type="box" size="0.1 0.02 0.03" pos="0.1 0 0"/>
    <site name="tip" pos="0.3 0 0"/>
  </body>
</body></worldbody>
<actuator>
  <motor joint="shoulder" gear="50" ctrlrange="-2 2"/>
  <position joint="elbow" kp="100" ctrlrange="-1 1" forcerange="-12 15"/>
</actuator>
</mujoco>"""


def scenario_of(folder, text, name="arm.xml", size=2, **keys):
    (folder / name).write_text(text)
    plant = {"kind": "urdf", "file": str(folder / name), **keys}
    return fs.Scenario(graph=[[0, 1]], plant=plant, leader={"trajectory": [0] * size})


def arm_of(*arguments, **keys):
    return scenario_of(*arguments, **keys).system.plant_of(1)


def with_tag(tag):
    return ARM.replace("</mujoco>", f"{tag}</mujoco>")


def random_model(seed):
    """Branches, bodies with no joint or two, anchors off the origin, `ref`, and inertias from shapes."""
    rng = np.random.default_rng(seed)

    def some(size=3):
        return " ".join(map(str, rng.uniform(-1, 1, size)))

    def body(depth):
        joints = "".join(
            f'<joint type="{rng.choice(["hinge", "slide"])}" axis="{some()}" pos="{some()}" ref="{some(1)}" '
            f'armature="{rng.random()}" damping="{rng.random()}"/>'
            for _ in range(rng.integers(not depth, 3))
        )
        shape = f'<geom type="box" size="0.1 0.05 0.2" pos="{some()}" quat="{some(4)}" contype="0"/>'
        below = "".join(body(depth + 1) for _ in range(rng.integers(1, 3) if depth < 2 else 0))
        return f'<body pos="{some()}" quat="{some(4)}">{joints}{shape}{below}</body>'

    settings = f'<compiler angle="radian"/><option gravity="{some()}"/>'
    return f"<mujoco>{settings}<worldbody>{body(0)}</worldbody></mujoco>"


@pytest.mark.parametrize("seed", range(6))
def test_the_dynamics_are_those_of_mujoco(seed, tmp_path):
    model = mujoco.MjModel.from_xml_string(text := random_model(seed))
    data, arm = mujoco.MjData(model), arm_of(tmp_path, text, size=model.nv)
    data.qpos, data.qvel, data.qfrc_applied = q, v, u = np.random.default_rng(0).normal(size=(3, model.nv))
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(np.ravel(rate(arm, [*q, *v], u))[model.nv :], data.qacc, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("name", ["arm.xml", "arm.mjcf"])
def test_the_drives_limits_and_tool_come_with_it(name, tmp_path):
    arm = arm_of(tmp_path, ARM, name, kind="mjcf")
    assert [
        *(arm.value(key).tolist() for key in ("rotor_inertia", "viscous", "coulomb")),
        arm.torque_limit.tolist(),
    ] == [
        [0.3, 0.1],
        [0.5, 0.5],
        [0.7, 0.7],
        [100, 12],
    ]
    assert arm.continuous == (1,) and arm.limits.upper == pytest.approx([np.pi / 4, np.inf])
    assert ca.evalf(arm.tool_position(ca.SX.zeros(2), arm.constants())).nonzeros() == pytest.approx(
        [0.8, 0, 0]
    )


def test_a_saved_copy_needs_neither_the_included_file_nor_a_weightless_mesh(tmp_path):
    (tmp_path / "robot.xml").write_text(
        with_tag('<asset><mesh file="absent.stl"/></asset>').replace(
            "<site", '<geom type="mesh" mesh="absent" density="0"/><site'
        )
    )
    scenario = scenario_of(tmp_path, '<mujoco><include file="robot.xml"/></mujoco>')
    (tmp_path / "robot.xml").unlink()
    copy, x = fs.load(scenario.save(tmp_path / "copy.toml")).system.plant_of(1), [0.1, 0.2, 0.3, 0.4]
    np.testing.assert_allclose(rate(copy, x, [1, 2]), rate(arm_of(tmp_path, ARM), x, [1, 2]))


def test_a_gear_ratio_between_joints_is_a_mimic(tmp_path):
    text = with_tag('<equality><joint joint1="elbow" joint2="shoulder" polycoef="0.2 -2 0 0 0"/></equality>')
    arm, model = arm_of(tmp_path, text, size=1), mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    data.qpos = 0.4, 0.2 - 2 * 0.4
    mujoco.mj_forward(model, data)
    gravity = ca.evalf(arm.gravity_torque(ca.SX(0.4), arm.constants()))
    assert float(gravity) == pytest.approx(data.qfrc_bias @ [1, -2])
    assert arm.value("rotor_inertia") == pytest.approx([0.3 + 4 * 0.1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ARM.replace('armature="0.1"', 'stiffness="5"'), "'elbow' has a spring"),
        (with_tag('<equality><connect body1="fore" body2="upper" anchor="0 0 1"/></equality>'), "a loop"),
        (with_tag('<tendon><fixed damping="1"><joint joint="elbow" coef="1"/></fixed></tendon>'), "tendon"),
    ],
    ids=["spring", "loop", "tendon"],
)
def test_what_an_arm_cannot_have_is_refused_unless_its_joint_is_locked(text, cause, tmp_path):
    with pytest.raises(fs.ScenarioError, match=cause):
        arm_of(tmp_path, text)
    assert arm_of(tmp_path, text, size=1, joints=["shoulder"]).joints == ("shoulder",)


def test_a_faulty_model_is_refused_in_the_words_of_mujoco(tmp_path):
    with pytest.raises(fs.ScenarioError, match=r"plant\.file: MuJoCo cannot load arm\.xml.*amature"):
        arm_of(tmp_path, ARM.replace('armature="0.1"', 'amature="0.1"'))


def test_torques_need_an_armature_at_every_joint(tmp_path):
    assert fs.node(scenario_of(tmp_path, ARM), 1, output="torque").output == "torque"
    with pytest.raises(fs.ScenarioError, match=r"plant\.drive"):
        fs.node(scenario_of(tmp_path, ARM.replace('armature="0.3" ', "")), 1, output="torque")
