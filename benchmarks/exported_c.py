"""Replays the whole run of each example through the exported C of its leader and of every agent.

A tick differs if any bit of its output or its message is not the simulator's. Names of examples may follow.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import row

import followsuit as fs
from followsuit import examples
from followsuit.deploy.deployment import Deployment
from followsuit.deploy.export import _recorder


def replay(scenario, agent, recorder):
    """Whether each tick differs."""
    with tempfile.TemporaryDirectory() as folder:
        name = f"agent{agent}"
        fs.export(scenario, agent, folder, output="torque" if agent else None)
        subprocess.run(
            ["cc", "-O1", "-shared", "-fPIC", "-oc.so", f"{name}.c", "-lm"], cwd=folder, check=True
        )
        code, header = ctypes.CDLL(f"{folder}/c.so"), Path(folder, f"{name}.h").read_text()
    state = ctypes.create_string_buffer(int(re.search(r"(\d+) bytes of state", header)[1]))
    getattr(code, f"{name}_init")(state)
    for tick in recorder.exchanges(agent):
        for sender, message in tick.inbox.items() if agent else ():
            getattr(code, f"{name}_receive")(state, sender, message, ctypes.c_size_t(len(message)))
        u, said = np.zeros(len(tick.input)), ctypes.create_string_buffer(len(tick.message))
        measurement = tick.measurement.tobytes() if agent else None
        getattr(code, f"{name}_step")(state, ctypes.c_double(tick.t), measurement, u.ctypes, said)
        yield (u.tobytes(), said.raw) != (tick.input.tobytes(), tick.message)


if __name__ == "__main__":
    row("Example", "Nodes", "Ticks of each", "Ticks that differ")
    row("---", "---:", "---:", "---:")
    for name in sys.argv[1:] or examples.paths():
        scenario = fs.load(name)
        try:
            recorder = _recorder(Deployment.of(scenario).setup.system)
            runs = [
                list(replay(scenario, agent, recorder)) for agent in range(scenario.system.graph.agents + 1)
            ]
        except fs.ScenarioError as error:
            row(name, f"Not deployed: {error}", "", "")
        else:
            row(name, len(runs), len(runs[0]), sum(map(sum, runs)))
