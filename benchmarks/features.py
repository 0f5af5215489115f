"""Times each feature on problems that no other benchmark uses, cold and warm, at three sizes.

    python benchmarks/features.py [--cpu] [WORD ...]

The first table is the command line, and the second Python. Cold is a new process with an empty cache of
machine code. Warm is the same command again, or a later call on a scenario that is read again.
"""

import argparse
import compileall
import contextlib
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from cases import row
from commands import cold_and_warm, shown

import followsuit as fs

SIZES = {"Small": 3, "Usual": 12, "Ten times": 120}
"""Agents."""


def equations(states, inputs, dynamics, **more):
    return {
        "kind": "equations",
        "states": states.split(),
        "inputs": inputs.split(),
        "dynamics": dynamics,
    } | more


def ring(agents):
    return {"kind": "ring", "agents": agents, "undirected": True, "pinned": list(range(1, agents + 1, 3))}


def boats(agents):
    """With a wrong model, limits, noise and a metric of their own."""
    mass = np.random.default_rng(1).uniform(0.8, 1.4, agents).tolist()
    plant = equations(
        "x v", "u", ["v", "(u - 0.4 * v - 0.2 * v^3) / m"], input_limit=9.0, parameters={"m": mass}
    )
    return {
        "graph": ring(agents),
        "plant": plant | {"model": {"parameters": {"m": 1.0}}},
        "leader": {"state": [0.5, 0.0]},
        "agents": {"spread": 0.4},
        "controller": {"kind": "linear", "K": [3.0, 2.5]},
        "metrics": {"speed": {"max": "abs(v)"}},
        "simulation": {"duration": 20.0, "sample_time": 0.01},
    }


def cars(agents):
    dynamics = ["v * cos(h)", "v * sin(h)", "v * tan(steer) / 2.6", "push"]
    return {
        "graph": {"kind": "chain", "agents": agents},
        "plant": equations("x y h v", "steer push", dynamics, outputs={"x": "x", "y": "y"}, angles=["h"]),
        "leader": {"state": [0.0, 0.0, 0.0, 8.0], "input": ["0.03 * sin(0.2 * t)", "0"]},
        "agents": {"offsets": [[0.0, 3.0 * k] for k in range(agents)], "spread": 0.1},
        "controller": {"kind": "lqr"},
        "simulation": {"duration": 20.0},
    }


def rooms(agents):
    return {
        "graph": ring(agents),
        "plant": equations("T", "heat", ["heat + wall - 0.2 * T"]),
        "coupling": {"kind": "chain", "terms": {"wall": "weight * 0.3 * (other.T - T)"}},
        "leader": {"trajectory": ["2"]},
        "controller": {"kind": "pi", "K": 1.0, "Ki": 0.3},
        "simulation": {"duration": 60.0, "sample_time": 0.05},
    }


def events(agents):
    law = {"kind": "event-triggered", "K": [3.0, 2.5], "threshold": 0.01}
    return boats(agents) | {"controller": law, "links": {"loss": 0.2, "delay": 0.02, "jitter": 0.02}}


def two_leaders(agents):
    pinning = [[k == 0, k == agents - 1] * np.ones(2) for k in range(agents)]
    graph = {"kind": "chain", "agents": agents, "undirected": True, "pinning": np.array(pinning)}
    return boats(agents) | {"graph": graph, "leader": {"state": [[0.0, 0.0], [3.0, 0.0]]}}


def crossing(agents):
    lane = 1.3 * np.arange(agents)
    return {
        "graph": {"kind": "star", "agents": agents},
        "plant": equations("x y", "u w", ["u", "w"], input_limit=1.0),
        "leader": {"state": [0.0, 0.0]},
        "agents": {
            "initial": np.column_stack([lane, 0 * lane]),
            "offsets": np.column_stack([np.roll(lane, 1), 0 * lane + 4]),
        },
        "controller": {"kind": "linear", "K": np.eye(2)},
        "nearby": {"position": ["x", "y"], "range": 2.0},
        "safety": {"distance": 0.6},
        "simulation": {"duration": 20.0, "sample_time": 0.02},
    }


def elastic(agents):
    drive = {"rotor_inertia": [0.9, 0.35], "coulomb": [1.5, 0.8], "viscous": 1.2, "stiffness": 15_000.0}
    return {
        "graph": ring(agents),
        "plant": {"kind": "two-link", "masses": [2.6, 1.2], "lengths": [0.45, 0.35], "drive": drive},
        "leader": {"trajectory": ["0.5 * sin(t)", "1 + 0.3 * cos(1.4 * t)"]},
        "controller": {"kind": "neural-smc"},
        "simulation": {"duration": 10.0},
    }


def delayed(agents):
    return boats(agents) | {"links": {"delay": 0.02}}


def sliding(agents):
    return boats(agents) | {"controller": {"kind": "sliding-mode"}}


def shaken(agents):
    leader = {"trajectory": ["sin(1.3 * t) + 0.5 * sin(3.1 * t)", "cos(2.3 * t) + cos(5.3 * t)"]}
    return boats(min(agents, 100)) | {"leader": leader}


FEATURES = {
    "A wrong model, limits and a metric": ("run", boats),
    "`lqr` on outputs": ("run", cars),
    "Coupling": ("run", rooms),
    "Events on links with jitter": ("run", events),
    "Two leaders": ("run", two_leaders),
    "Safety filter": ("run", crossing),
    "Arms with springs": ("run", elastic),
    "Margins, exact": ("margins", delayed),
    "Margins, simulated": ("margins", sliding),
    "Identifying any plant": ("identify", shaken),
}


def call(command):
    scenario = fs.load("problem.toml")
    if command == "identify":
        return fs.identify(scenario, fs.load_result("log.npz"))
    return fs.simulate(scenario) if command == "run" else fs.margins(scenario)


def write_inputs(command, tables):
    scenario = fs.Scenario(**tables)
    scenario.save("problem.toml")
    if command == "identify":
        fs.simulate(scenario).save("log.npz")


def measure(name, agents, cpu):
    """Cold and warm, from the command line and then from Python."""
    command, tables = FEATURES[name]
    words = [command, "problem.toml", *["log.npz", "--force"] * (command == "identify")]
    line = partial(
        subprocess.run, [sys.executable, "-m", "followsuit", *words], check=True, stdout=subprocess.PIPE
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with ProcessPoolExecutor(1) as elsewhere:  # so that the first call here is still cold
            elsewhere.submit(write_inputs, command, tables(agents)).result()
        times = []
        for cache, work in enumerate([line, partial(call, command)]):
            os.environ["FOLLOWSUIT_CACHE"] = f"cache {cache}"
            times.append(cold_and_warm(work, cpu))
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    compileall.compile_dir(Path(fs.__file__).parent, quiet=1)  # as an installer does
    names = [name for name in FEATURES if not options.words or any(word in name for word in options.words)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        work = partial(measure, cpu=options.cpu)
        found = {name: list(processes.map(partial(work, name), SIZES.values())) for name in names}
    for k, interface in enumerate(["Command line (ms)", "Python (ms)"]):
        row(
            interface,
            *(f"{agents} agents, {state}" for agents in SIZES.values() for state in ("cold", "warm")),
        )
        row("---", *["---:"] * 2 * len(SIZES))
        for name, sizes in found.items():
            row(name, *(shown(duration) for size in sizes for duration in size[k]))
        print()


if __name__ == "__main__":
    main()
