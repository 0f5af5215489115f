"""The exported C as a user builds and calls it."""

import ctypes
import json
import re
import subprocess

import numpy as np
import pytest
from node_loops import Loop, arms, oscillators
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app

STRICT = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


def make(folder, *targets):
    return subprocess.run(["make", "-s", "CFLAGS=-O1", *targets], cwd=folder, capture_output=True, text=True)


def test_the_command_writes_code_that_builds_and_needs_only_libm(tmp_path):
    words = ["export", "published-arms", "--agent", "2", "--out", str(tmp_path), "--json"]
    assert len(json.loads(CliRunner().invoke(build_app(), words).stdout)["files"]) == 6
    assert make(tmp_path, "all", "test").returncode == 0
    assert subprocess.check_output([tmp_path / "example"], text=True) == "starting\n"
    needed = subprocess.check_output(["nm", "-u", "-j", tmp_path / "agent2.o"], text=True).split()
    assert set(needed) <= {"fma", "sqrt", "_GLOBAL_OFFSET_TABLE_", "__stack_chk_fail"}

    (tmp_path / "example.c").write_text("my own loop")
    assert CliRunner().invoke(build_app(), words).exit_code == 2
    with pytest.raises(fs.ScenarioError, match="exists already"):
        fs.export(fs.load("published-arms"), 2, tmp_path)
    assert (tmp_path / "example.c").read_text() == "my own loop"


def test_the_self_test_notices_a_wrong_gain(tmp_path):
    fs.export(oscillators({"kind": "linear", "K": [1.25, 2.0]}), 2, tmp_path)
    code = tmp_path / "agent2.c"
    code.write_text(code.read_text().replace("1.25;", "1.250001;"))
    done = make(tmp_path, "test")
    assert done.returncode and "FAILED" in done.stdout


@pytest.mark.parametrize("scenario", [lambda: oscillators("lqr"), arms, lambda: fs.load("carry")])
def test_the_leader_exports_too(scenario, tmp_path):
    fs.export(scenario(), 0, tmp_path)
    assert make(tmp_path, "all", "test").returncode == 0


def test_names_stay_inside_comments(tmp_path):
    name = '*/ int broken = "\\\n#error ??/ $(shell touch made) é'
    urdf = fs.load("seven-joint-arms").files["seven-joint.urdf"]
    joint = re.search(r'<joint name="([^"]+)" type="revolute"', urdf)[1]
    (tmp_path / "arm.urdf").write_text(urdf.replace(f'<joint name="{joint}"', '<joint name="*/ #error /*"'))
    plant = {
        "kind": "urdf",
        "file": str(tmp_path / "arm.urdf"),
        "joints": ["*/ #error /*"],
        "drive": {"rotor_inertia": 0},
    }
    scenario = fs.Scenario(name, graph=[[0, 1]], plant=plant, leader={"trajectory": ["0"]})
    for path in fs.export(scenario, 1, tmp_path / "c", output="torque"):
        assert not re.search(r"\*/ (int broken|#error)|\$\(shell|\?\?/", path.read_text(encoding="ascii"))
    assert make(tmp_path / "c", "all", "test").returncode == 0


@pytest.mark.parametrize("output", ["torque-without-gravity", "reference"])
def test_c_and_python_agree_through_junk_and_faults(output, tmp_path):
    loop = Loop(arms(controller__output=output))
    fs.export(loop.scenario, 1, tmp_path)
    subprocess.run([*STRICT, "-shared", "-fPIC", "-o", "c.so", "agent1.c", "-lm"], cwd=tmp_path, check=True)
    c, header = ctypes.CDLL(str(tmp_path / "c.so")), (tmp_path / "agent1.h").read_text()
    size = int(re.search(r"(\d+) bytes of state", header)[1])
    state, u = ctypes.create_string_buffer(b"\xff" * size, size), np.zeros(2)
    said = ctypes.create_string_buffer(int(re.search(r"MESSAGE_BYTES (\d+)", header)[1]))
    twin, random, codes = fs.node(loop.scenario, 1), np.random.default_rng(0), set()
    c.agent1_init(state)
    for tick in range(1500):
        x, inbox = loop.robots[1].read(), loop.inbox(twin)
        if tick % 7 == 6:
            inbox[int(random.integers(5))] = random.bytes(random.choice([0, 9, len(said), len(inbox[0])]))
        x[0] = np.nan if tick == 1400 else x[0]
        expected, message = twin.step(loop.t, x, inbox)
        for sender, data in inbox.items():
            c.agent1_receive(state, sender, data, ctypes.c_size_t(len(data)))
        codes.add(code := c.agent1_step(state, ctypes.c_double(loop.t), x.ctypes, u.ctypes, said))
        assert code == twin.code
        np.testing.assert_allclose(
            [*u, *np.frombuffer(said)], [*expected, *np.frombuffer(message)], atol=1e-9
        )
        loop.run(0.001)
    assert codes == {0, 1, 11} and twin.counts["malformed"] and twin.counts["foreign"]
    c.agent1_init(state)
    assert c.agent1_step(state, ctypes.c_double(0), None, u.ctypes, said) == 11
    np.testing.assert_array_equal(u, np.nan if output == "reference" else 0)


def test_a_large_network_is_exported_one_agent_at_a_time(tmp_path):
    words = f"export published-arms --set graph.agents=101 --set agents.initial= --out {tmp_path} --json"
    assert json.loads(CliRunner().invoke(build_app(), words).stdout)["error"]["key"] == "--agent"
    assert not any(tmp_path.iterdir())
