"""One tick of `neural-smc` for a Panda: `node.step`, the exported C, and the law in NumPy with Pinocchio.

All three replay the same measurements from a simulated run, and their torques are checked against it.
Only the node and the C also relay the leader, guard their messages and watch for faults.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parent.parent / "tests"))

import numpy as np
import pinocchio
from cases import row
from mujoco_drives import DRIVES
from numpy_arm_law import NumpyLaw
from robots import MOVING, robot_file

import followsuit as fs
from followsuit.deploy.exchanges import ExchangeRecorder

MIDDLE = np.array([0.0, -0.3, 0.0, -1.8, 0.0, 1.8, 0.0])
TICKS, ROUNDS = 1000, 50

TIMER = """
#include <stdio.h>
#include <time.h>
#include "agent1.h"
static const double recorded[] = {
#include "recorded.inc"
};
static long now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000L + t.tv_nsec;
}
int main(void) {
  static agent1_node node;
  static long spans[ROUNDS * TICKS];
  double output[AGENT1_OUTPUTS], message[AGENT1_MESSAGE_BYTES / 8];
  for (int round = 0; round < ROUNDS; round++) {
    const double *next = recorded;
    agent1_init(&node);
    for (int tick = 0; tick < TICKS; tick++) {
      const long start = now();
      const double *given = next;
      next += 1 + AGENT1_MEASUREMENTS;
      for (int left = (int)*next++; left > 0; left--, next += 2 + (int)next[1])
        agent1_receive(&node, (int)next[0], next + 2, 8 * (size_t)next[1]);
      agent1_step(&node, given[0], given + 1, output, message);
      spans[round * TICKS + tick] = now() - start;
      next += AGENT1_OUTPUTS + AGENT1_MESSAGE_BYTES / 8;
    }
  }
  for (int k = 0; k < ROUNDS * TICKS; k++) printf("%ld\\n", spans[k]);
}
"""

scenario = fs.Scenario(
    graph={"kind": "ring", "agents": 3, "pinned": [1]},
    plant={
        "kind": "urdf",
        "file": str(robot_file("panda")),
        "joints": MOVING["panda"],
        "tool": "panda_link8",
        "drive": DRIVES["panda"],
    },
    leader={"trajectory": [f"{angle} - 0.3 * cos(pi * t)" for angle in MIDDLE]},
    agents={"initial": [(MIDDLE - 0.25).tolist()] * 3},
    sensors={"encoder_bits": 17},
    controller={"kind": "neural-smc", "mass_scale": 1.3, "output": "torque"},
    simulation={"duration": TICKS / 1000},
)
node = fs.node(scenario, 1)
ticks = list(ExchangeRecorder(node.deployment.setup).exchanges(1))


def timed(fresh_step, arguments, rounds, tolerance):
    spans = []
    for _ in range(rounds):
        step = fresh_step()
        for given, tick in zip(arguments, ticks, strict=True):
            start = time.perf_counter_ns()
            result = step(*given)
            spans.append(time.perf_counter_ns() - start)
            assert np.abs(result[0] - tick.input).max() < tolerance
    return spans


def python_node():
    arguments = [(tick.t, tick.measurement, tick.inbox) for tick in ticks]
    return timed(lambda: fs.node(scenario, 1).step, arguments, ROUNDS, 1e-9)


def numpy_law():
    whole = pinocchio.buildModelFromUrdf(str(robot_file("panda")))
    locked = [k for k, name in enumerate(whole.names) if k and name not in MOVING["panda"]]
    model = pinocchio.buildReducedModel(whole, locked, pinocchio.neutral(whole))
    data = model.createData()

    hand = model.getFrameId("panda_link8")

    def dynamics(q, v):
        J = pinocchio.computeFrameJacobian(model, data, q[0], hand, pinocchio.LOCAL_WORLD_ALIGNED)[:3]
        D, bias = pinocchio.crba(model, data, q[0]), pinocchio.nonLinearEffects(model, data, q[0], v[0])
        return D[None], bias[None], J[None]

    targets = [scenario.system.leader.states([tick.t for tick in ticks], order)[:7].T for order in range(3)]
    arguments = list(zip([tick.measurement[None] for tick in ticks], *targets, strict=True))
    return timed(lambda: NumpyLaw(scenario, arguments[0][0], dynamics).step, arguments, ROUNDS // 2, 1e-6)


def exported_c():
    with tempfile.TemporaryDirectory() as folder:
        fs.export(scenario, 1, folder)
        Path(folder, "timer.c").write_text(TIMER)
        subprocess.run(["make", "-s", "test"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        build = [
            "cc",
            "-O2",
            f"-DROUNDS={ROUNDS}",
            f"-DTICKS={TICKS}",
            "timer.c",
            "agent1.o",
            "-lm",
            "-o",
            "timer",
        ]
        subprocess.run(build, cwd=folder, check=True)
        return [int(line) for line in subprocess.check_output([Path(folder, "timer")]).split()]


routes = {
    "NumPy with Pinocchio": numpy_law,
    "`node.step` from Python": python_node,
    "Exported C, `-O2`": exported_c,
}
figures = {name: np.percentile(route(), [50, 99.9]) / 1000 for name, route in routes.items()}
row("Route", "Median (µs)", "99.9th percentile (µs)", "Speed against NumPy, by the median")
row(*["---"] * 4)
for name, (median, tail) in figures.items():
    row(name, f"{median:.1f}", f"{tail:.1f}", f"{figures['NumPy with Pinocchio'][0] / median:.1f}x")
