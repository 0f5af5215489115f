"""How long tracing and compiling take with an empty cache, from the examples up to the limits."""

import resource
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from cases import fresh, row, seconds

import followsuit as fs
from followsuit import limits

RING = {"kind": "ring", "agents": 6}


def dense(states):
    random = np.random.default_rng(0)
    A = random.normal(size=(states, states)) / states**0.5 - np.eye(states)
    B = random.normal(size=(states, states // 4))
    return fs.Scenario(graph=RING, plant=(A, B), leader={"state": [1] * states}, controller="lqr")


def banded(states):
    def plant(x, u):
        return [x[k - 2] - 2 * x[k] + np.sin(x[k - 1]) / 2 + u[0] * (k == 0) for k in range(states)]

    return fs.Scenario(graph=RING, plant=plant, leader={"state": [1] * states}, controller="lqr")


def snake(joints):
    link = """<link name="l{}"><inertial><origin xyz="0.05 0.01 0.02"/><mass value="1"/>
        <inertia ixx="0.01" iyy="0.01" izz="0.01"/></inertial></link>"""
    joint = """<joint name="j{0}" type="continuous"><parent link="l{0}"/><child link="l{1}"/>
        <origin xyz="0.1 0 0.03" rpy="1.5707963267948966 0 0"/><axis xyz="0 0 1"/></joint>"""
    parts = [*map(link.format, range(joints + 1)), *(joint.format(k, k + 1) for k in range(joints))]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "snake.urdf")).write_text(f"<robot>{''.join(parts)}</robot>")
        plant, leader = {"kind": "urdf", "file": str(path)}, {"trajectory": ["0.1 * sin(t)"] * joints}
        return fs.Scenario(graph=RING, plant=plant, leader=leader, controller="neural-smc")


CASES = {
    "`published-arms`": partial(fs.load, "published-arms"),
    "`published-game`": partial(fs.load, "published-game"),
    "`van-der-pol` under `lqr`": partial(fs.load, "van-der-pol", {"controller": {"kind": "lqr"}}),
    "`seven-joint-arms`": partial(fs.load, "seven-joint-arms"),
    "An arm of 20 joints": partial(snake, 20),
    f"An arm of {limits.JOINTS} joints": partial(snake, limits.JOINTS),
    f"{limits.SIGNALS} states, each acting on two others": partial(banded, limits.SIGNALS),
    "30 states, each acting on all": partial(dense, 30),
    f"{limits.SIGNALS} states, each acting on all": partial(dense, limits.SIGNALS),
}


def measure(name):
    import followsuit.simulation.run  # noqa: F401

    return seconds(CASES[name]().check), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    row("Model", "Seconds", "Peak MiB")
    row("---", "---:", "---:")
    for name in CASES:
        spent, memory = fresh(measure, name)
        row(name, f"{spent:.2g}", f"{memory:.0f}")
