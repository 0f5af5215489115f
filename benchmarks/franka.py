"""Two Franka arms that follow a leader, each driven by `followsuit node --franka` through the real client.

The arms are `franka-sim`, a simulator of the robot's network protocol, with its motion limits enforced.
It pins old packages, so give the Python of an environment of its own:

    python -m venv /tmp/franka-sim && /tmp/franka-sim/bin/pip install franka-sim==1.1.7
    python benchmarks/franka.py /tmp/franka-sim/bin/python

Everything runs on loopback, in a network namespace that this makes for itself. So it needs Linux,
`unshare` and `ip`. It also needs a quiet machine, since the simulator has to keep to real time.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

import followsuit as fs

ROTORS = [0.6, 0.6, 0.46, 0.46, 0.2, 0.2, 0.2]
FRICTION = [0.8, 0.8, 0.7, 1.0, 0.5, 0.3, 0.3]
HOME = [0.0, 0.0, 0.0, -1.57, 0.0, 1.57, 0.785]
DURATION, SETTLED = 12.0, 6.0

SERVER = """
import sys, threading, time
import numpy as np
from franka_sim import FrankaSimServer

server = FrankaSimServer(host=sys.argv[1], enable_gripper=False, enforce_motion_limits=True)
rows = []

def record():
    while True:
        time.sleep(0.02)
        if data := getattr(server.physics_sim, "data", None):
            rows.append([time.time(), *data.qpos[:7]])

threading.Thread(target=record, daemon=True).start()
try:
    server.start()
except KeyboardInterrupt:
    np.save(sys.argv[2], rows)
"""


def models(python: str, folder: Path) -> None:
    """The simulator's own URDF for the controller, and from it the MJCF that it would otherwise download."""
    find = "import importlib.util as u; print(u.find_spec('franka_sim').submodule_search_locations[0])"
    package = subprocess.check_output([python, "-c", find], text=True).strip()
    robot = ElementTree.parse(Path(package, "models", "fr3.urdf")).getroot()
    for link in robot.iter("link"):
        link[:] = link.findall("inertial")
    (folder / "fr3.urdf").write_bytes(ElementTree.tostring(robot))
    spec = mujoco.MjSpec.from_file(str(folder / "fr3.urdf"))
    spec.compiler.fusestatic = False
    for part in (*spec.bodies[1:], *spec.joints):
        part.name = f"fr3v2_{part.name}"
    for joint, rotor, friction in zip(spec.joints, ROTORS, FRICTION, strict=True):
        joint.armature, joint.frictionloss = rotor, friction
    spec.compile()
    (folder / "fr3.xml").write_text(spec.to_xml())


def cell(folder: Path) -> fs.Scenario:
    """The controller is not told of the friction, and believes masses that are 10% too large."""
    return fs.Scenario(
        graph={"edges": [[0, 1], [1, 2], [2, 1]]},
        plant={"kind": "urdf", "file": str(folder / "fr3.urdf"), "drive": {"rotor_inertia": list(ROTORS)}},
        leader={"trajectory": [f"{q} + 0.3 * sin({1 + 0.1 * k:.1f} * t)" for k, q in enumerate(HOME)]},
        agents={"initial": [HOME, HOME]},
        links={"rate": 200.0},
        controller={
            "kind": "neural-smc",
            "output": "torque-without-gravity",
            "torque_rate_limit": 1000.0,
            "mass_scale": 1.1,
        },
        simulation={"duration": DURATION, "sample_time": 0.001},
    )


def main(python: str) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        models(python, folder)
        scenario = cell(folder)
        file = scenario.save(folder / "cell.toml")
        for agent in range(3):
            fs.node(scenario, agent)  # Fills the cache of code.

        def launch(*command: object, **options) -> subprocess.Popen:
            process = stack.enter_context(subprocess.Popen([*map(str, command)], text=True, **options))
            stack.callback(process.kill)
            return process

        environment = os.environ | {"FR3_MJCF": str(folder / "fr3.xml"), "PYTHONPATH": ""}
        servers = [
            launch(python, "-c", SERVER, f"127.0.0.{agent}", folder / f"{agent}.npy", env=environment)
            for agent in (1, 2)
        ]
        time.sleep(8)
        start = time.time() + 8
        common = [sys.executable, "-m", "followsuit", "node", file, "--json", "--agent"]
        nodes = [launch(*common, 0, "--start", start, stdout=subprocess.PIPE)]
        nodes += [
            launch(*common, agent, "--franka", f"127.0.0.{agent}", "--no-realtime", stdout=subprocess.PIPE)
            for agent in (1, 2)
        ]
        reports = [{}]
        for node in nodes[1:]:
            reports.append(json.loads(node.communicate(timeout=5 * DURATION)[0]))
            if error := reports[-1].get("error"):
                sys.exit(error["message"])
        for agent, server in enumerate(servers, 1):
            server.send_signal(signal.SIGINT)
            server.wait()
            print(f"Arm {agent}: {reports[agent]}")
            rows = np.load(folder / f"{agent}.npy")
            t, q = rows[:, 0] - start, rows[:, 1:]
            window = (t > SETTLED) & (t < DURATION)
            error = q[window] - scenario.system.leader.states(t[window])[:7].T
            print(f"  RMS error after {SETTLED:g} s: {np.sqrt(np.mean(error**2)):.1e} rad")
            print(f"  Before the start it moved by {np.ptp(q[(t > -5) & (t < 0)], axis=0).max():.1e} rad")
            print(f"  After braking it moved by {np.ptp(q[t > DURATION + 1.5], axis=0).max():.1e} rad")


if __name__ == "__main__":
    if sys.argv[2:] == ["--inside"]:
        main(sys.argv[1])
    else:
        subprocess.run(["unshare", "-rn", sys.executable, __file__, sys.argv[1], "--inside"], check=True)
