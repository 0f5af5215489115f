"""Times every step around a simulation, cold and warm, at three sizes.

    python benchmarks/commands.py [--cpu] [--brief] [WORD ...]

Each command is a new process: cold has an empty cache of machine code, and warm a filled one. The calls of
one size share a new process, in the table's order: cold is the first call, with the imports and compiling
that it adds, and warm is a later one. Words choose the rows that hold them. `--cpu` counts processor time.
`--brief` gives the manual's table: the main steps, at the two larger sizes.
"""

import argparse
import compileall
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from cases import row

import followsuit as fs

SIZES = {"Small": 2, "Usual": 6, "Ten times": 60}
"""Agents. In their place, `sweep` and `compare` make 8 times as many runs of two arms for 2 s, `tune` has
as many runs a candidate, `identify` reads 2,000 times as many rows, and `live` runs at most 8 for 1 s."""

ARMS = """
graph = {{ kind = "ring", agents = {agents}, pinned = {pinned} }}
plant = {{ kind = "two-link", masses = [2.2, 0.9], lengths = [0.6, 0.45], viscous = [0.8, 0.4] }}
leader = {{ trajectory = ["0.6 * sin(0.9 * t)", "1 + 0.4 * cos(1.7 * t)"] }}
agents = {{ spread = [0.5, 0.5, 0, 0] }}
controller = {{ kind = "neural-smc" }}
simulation = {{ duration = 10.0, sample_time = 0.001 }}
"""
SPRINGS = """
graph = {{ kind = "ring", agents = {agents}, pinned = {pinned} }}
leader = {{ state = [0.8, 0.0] }}
agents = {{ spread = 0.5 }}
controller = {{ kind = "fadp" }}
simulation = {{ duration = 10.0 }}
[plant]
kind = "equations"
states = ["x", "v"]
inputs = ["u"]
dynamics = ["v", "-x - 0.4 * x^3 + 1.3 * u"]
"""

COMMANDS = {
    "--help": "",
    "examples": "",
    "schema": "",
    "new": "seven-joint-arms copy.toml --force",
    "check": "arms.toml",
    "run --no-report": "arms.toml",
    "run": "arms.toml",
    "report": "results/arms/result.npz --force",
    "export": "arms.toml --force",
    "live": "arms.toml --set graph.agents={nodes} --set graph.pinned=[1] --set simulation.duration=1",
    "identify": "pair.toml log.csv --force",
    "sweep": "pair.toml --runs {runs} --force",
    "compare": "pair.toml neural-smc sliding-mode --runs {half}",
    "tune": "pair.toml bandwidth=5,40 --runs {agents} --fresh 8 --generations 2 --force",
    "replay": "game.toml",
    "learn": "springs.toml --force",
    "verify": "springs.toml --policy results/springs/policy.json --agent 1",
}
"""With their arguments. `report` and `verify` read what `run` and `learn` wrote."""
MAIN = [
    *(f"`followsuit {name}`" for name in ("check", "run", "sweep", "compare", "tune", "learn", "verify")),
    "`simulate`, 10 s",
    "`write_report`",
]
BRIEF = 0.2
"""Seconds. A quicker call is repeated, and its best time counts."""
LONG = 3.0
"""Seconds. A slower call is not made a second time, and its warm cell is a dash."""


def calls(agents):
    """For each step, a function that prepares its inputs, untimed, and returns the work."""
    arms, pair, springs = (cache(partial(fs.load, f"{name}.toml")) for name in ("arms", "pair", "springs"))
    result, policies = cache(lambda: fs.simulate(arms())), []
    half, masses = 4 * agents, {"plant.masses": [[2.2, 0.9], [2.6, 1.1]]}
    points = np.random.default_rng(0).uniform(-1, 1, (2, 2, 1000 * agents))

    def learn(scenario):
        policies.append(fs.learn(scenario))
        return policies[-1]

    def policy():
        return policies[-1] if policies else learn(springs())

    return {
        "`load`": lambda: partial(fs.load, "arms.toml"),
        "`set`": lambda: partial(arms().set, {"plant.masses[0]": 2.5}),
        "`check`": lambda: arms().check,
        "Graph analysis": lambda: partial(analyse, arms().system.graph),
        "`simulate`, 10 s": lambda: partial(fs.simulate, arms()),
        "`simulate`, one tick": lambda: partial(fs.simulate, arms().set({"simulation.duration": 0.001})),
        "`save` as npz": lambda: partial(result().save, "result.npz"),
        "`load_result`": lambda: partial(fs.load_result, result().save("result.npz")),
        "`save` as mat": lambda: partial(result().save, "result.mat"),
        "`save` as csv": lambda: partial(result().save, "result.csv"),
        "`to_pandas`": lambda: result().to_pandas,
        "`plot`, to PNG": lambda: partial(plot, result()),
        "`write_report`": lambda: partial(fs.write_report, result(), "report.html"),
        "`node`": lambda: partial(fs.node, arms(), 1),
        "`export`": lambda: partial(fs.export, arms(), 1, "exported", force=True),
        "`identify`": lambda: partial(fs.identify, pair(), "log.csv"),
        "`estimator`, every row": lambda: partial(estimate, pair(), fs.load_result("log.npz")),
        "`sweep`": lambda: partial(fs.sweep, pair(), half, masses),
        "`compare`": lambda: partial(fs.compare, pair(), ["neural-smc", "sliding-mode"], half),
        "`tune`": lambda: partial(
            fs.tune, pair(), {"bandwidth": (5, 40)}, runs=agents, fresh=8, generations=2
        ),
        "`learn`": lambda: partial(learn, springs()),
        "`load_policy`": lambda: partial(fs.load_policy, policy().save("policy.json"), springs()),
        "`policy.control`, 1,000 points an agent": lambda: partial(policy().control, 1, *points),
        "`solve_nash`, a player for each agent": lambda: partial(fs.solve_nash, *linear_game(agents)),
        "`verify`, one agent": lambda: partial(fs.verify, springs(), policy(), agents=[1]),
    }


def analyse(graph):
    from followsuit.network import analysis

    return analysis.analyse(graph)


def plot(result):
    from matplotlib import pyplot

    result.plot().figure.savefig("plot.png")
    pyplot.close()


def estimate(scenario, log):
    estimator = fs.estimator(scenario)
    for t, state, torques in zip(log.time, log.states[0].T, log.inputs[0].T, strict=True):
        estimator.add(t, state[:2], torques)
    return estimator.model()


def linear_game(players):
    """A chain of leaky tanks, each with its own player."""
    A, unit = np.eye(players, k=-1) - 0.5 * np.eye(players), np.eye(players)
    return A, list(unit[:, :, None]), list(unit + 0.1), unit.tolist()


def seconds(work, cpu):
    def clock():
        children = os.times()
        if not cpu:
            return time.perf_counter()
        return time.process_time() + children.children_user + children.children_system

    start = clock()
    work()
    return clock() - start


def cold_and_warm(work, cpu):
    if (cold := seconds(work, cpu)) > LONG:
        return cold, None
    warm = seconds(work, cpu)
    repeats = min(20, int(BRIEF / max(warm, 1e-6)))
    return cold, min([warm, *(seconds(work, cpu) for _ in range(repeats))])


def write_inputs(agents):
    """The scenarios, and a log of one arm at 1 kHz."""
    for name, text in (("arms", ARMS), ("springs", SPRINGS)):
        Path(f"{name}.toml").write_text(text.format(agents=agents, pinned=list(range(1, agents + 1, 3))))
    pair = fs.load("arms.toml").set({"graph.agents": 2, "graph.pinned": [1], "simulation.duration": 2.0})
    pair.save("pair.toml")
    ring = fs.load("arms.toml").get("graph")
    larger = {"graph": ring, "plant.parameters.b": 0.7, "agents": {"spread": 0.3}}
    fs.load("published-game").set(larger).save("game.toml")
    span = {"duration": 2.0 * agents, "record_time": 0.001, "record_signals": []}
    alone = {"graph": {"edges": [[0, 1]]}} | {f"simulation.{key}": value for key, value in span.items()}
    log = fs.simulate(pair.set(alone))
    log.save("log.csv")
    log.save("log.npz")


def start(command, agents):
    sizes = {"agents": agents, "runs": 8 * agents, "half": 4 * agents, "nodes": min(agents, 8)}
    arguments = f"{command} {COMMANDS[command].format(**sizes)}".split()
    environment = os.environ | {"FOLLOWSUIT_CACHE": f"cache of {command}"}
    line = [sys.executable, "-m", "followsuit", *arguments]
    return partial(subprocess.run, line, env=environment, check=True, capture_output=True)


def measure(agents, words, cpu):
    """(cold, warm) by step."""
    steps = {f"`followsuit {command}`": partial(start, command, agents) for command in COMMANDS}
    times = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with ProcessPoolExecutor(1) as elsewhere:  # so that the first calls here are still cold
            elsewhere.submit(write_inputs, agents).result()
        os.environ |= {"FOLLOWSUIT_CACHE": "cache", "MPLBACKEND": "agg"}
        for name, prepare in (steps | calls(agents)).items():
            if not words or any(word in name for word in words):
                times[name] = cold_and_warm(prepare(), cpu)
    return times


def shown(duration):
    if duration is None:
        return "-"
    return f"{1000 * duration:,.{0 if duration >= 0.01 else 1 if duration >= 0.001 else 2}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--brief", action="store_true")
    options = parser.parse_args()
    sizes = {f"{n} agents": n for n in list(SIZES.values())[1:]} if options.brief else SIZES
    compileall.compile_dir(Path(fs.__file__).parent, quiet=1)  # as an installer does
    work = partial(measure, words=MAIN if options.brief else options.words, cpu=options.cpu)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        columns = list(processes.map(work, sizes.values()))
    row("Step (ms)", *(f"{size}, {state}" for size in sizes for state in ("cold", "warm")))
    row("---", *["---:"] * 2 * len(sizes))
    for name in columns[0]:
        row(name, *(shown(duration) for column in columns for duration in column[name]))


if __name__ == "__main__":
    main()
