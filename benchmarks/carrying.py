"""Nodes carry an object on arms that are welded to it in MuJoCo. It prints the tables of docs/carrying.md.

python benchmarks/carrying.py [squeeze] [faults] [drift] [speed]
"""

import os
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parent.parent / "tests"))

import numpy as np
from mujoco_carrying import TICK, Carrying, ring
from numpy_carrying import carry_in_numpy

import followsuit as fs

PANDAS, MIXED, FOUR = ["panda"] * 2, ["ur5_robot", "panda"], ["panda"] * 4
SECONDS, SEEDS = 8.0, 2
HIGHER = {"leader.pose": ["0", "0.1 * sin(0.8 * t)^3", "0.5", "0", "0", "0"]}
ALONE = {"controller.sharing": False, "controller.max_squeeze": 1000.0}
CASES = {
    "Two Pandas, wrist sensors": (PANDAS, {}),
    "The same, sharing off": (PANDAS, {"changes": ALONE}),
    "Two Pandas, no sensors": (PANDAS, {"sensor": False}),
    "The same, sharing off ": (PANDAS, {"sensor": False, "changes": ALONE}),
    "A UR5 and a Panda, wrist sensors": (MIXED, {}),
    "Four Pandas on a directed ring, wrist sensors": (FOUR, {}),
    "Two Pandas, wrist sensors, the bar 0.2 m higher": (PANDAS, {"changes": HIGHER}),
    "Two Pandas, wrist sensors, soft gears and late drives": (PANDAS, {"hard": True}),
}
FAULTS = {
    "A node is killed, and its drives hold the arm": lambda run, node: run.dead.add(node),
    "A node is killed, and brakes of the full torque close at once": lambda run, node: (
        run.dead.add(node),
        setattr(run, "brakes", 1.0),
    ),
    "The leader is lost": lambda run, node: run.dead.add(0),
    "A link is lost": lambda run, node: run.cut.add((node, run.nodes[node].receivers[-1])),
    "A pause and a resume": lambda run, node: run.nodes[0].pause(),
}


def table(*titles):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def squeeze():
    titles = (
        "Peak squeeze (N)",
        "After the first second (N)",
        "Object error (mm)",
        "After the first second (mm)",
    )
    table("Arms", *titles)
    for title, (names, options) in CASES.items():
        off, found = 0.2 if options.get("sensor", True) else 0.05, []
        for drive, masses in product((0.7, 1.3), (1 - off, 1 + off)):
            scenario = ring(names, drive=drive, masses=masses, **options)
            for run in (Carrying(scenario, seed) for seed in range(SEEDS)):
                forces, _, errors = run.run(SECONDS)
                assert all(node.status == "tracking" for node in run.nodes), title
                found.append(
                    [forces.max(), forces[1000:].max(), 1e3 * errors.max(), 1e3 * errors[1000:].max()]
                )
        print(f"| {title.strip()} |", *(f"{most:.1f} |" for most in np.max(found, axis=0)), flush=True)


def faults():
    table("Peak squeeze (N)", "Two Pandas", "A UR5 and a Panda", "Four Pandas")
    scenarios = [ring(names, drive=1.3, masses=1.2) for names in (PANDAS, MIXED, FOUR)]
    strayed = 0.0
    for title, fault in FAULTS.items():
        peaks = np.zeros(len(scenarios))
        for (column, scenario), node, when in product(enumerate(scenarios), (1, 2), (3.0, 5.2)):
            run = Carrying(scenario, node)
            run.run(when)
            fault(run, node)
            forces, positions, _ = run.run(2)
            path = scenario.system.leader.states(np.linspace(when - 0.1, when + 0.6, 700))[:3].T
            strayed = max(strayed, np.linalg.norm(path - positions[-1], axis=1).min())
            run.nodes[0].resume()
            peaks[column] = max(peaks[column], forces.max(), run.run(1)[0].max())
        print(f"| {title} |", *(f"{peak:.0f} |" for peak in peaks), flush=True)
    assert strayed < 0.01, "The object came to rest off its path."


def drift():
    table(
        "Ten minutes",
        "Squeeze after the first second (N)",
        "Error in the first minute (mm)",
        "In the last (mm)",
    )
    for title, names in (("A UR5 and a Panda", MIXED), ("Four Pandas", FOUR)):
        run = Carrying(ring(names, drive=1.3, masses=1.2, changes={"simulation.duration": 601.0}))
        run.run(1)
        forces, _, errors = run.run(600)
        assert all(node.status == "tracking" for node in run.nodes), title
        first, last = 1e3 * errors[:60_000].max(), 1e3 * errors[-60_000:].max()
        print(f"| {title} | {forces.max():.1f} | {first:.1f} | {last:.1f} |", flush=True)


def quickest(work, repeats=3):
    def timed():
        begun, outcome = time.process_time(), work()
        return time.process_time() - begun, outcome

    return min((timed() for _ in range(repeats)), key=lambda pair: pair[0])


def node_step(scenario):
    """Seconds for a step of arm 1, called from Python with the measurements and messages of a run."""
    run, calls = Carrying(scenario), []
    node, step = run.nodes[1], run.nodes[1].step
    node.step = lambda *given: calls.append(given) or step(*given)
    run.run(SECONDS)

    def again():
        node.reset()
        for given in calls:
            step(*given)

    return quickest(again)[0] / len(calls)


def as_one_plant(scenario):
    """Like arms, with a row of `base` for each in place of an override."""
    first, second = scenario.to_dict()["tables"]["plant"], scenario.get("agents.overrides")[0]["plant"]
    model = first["model"] | {"base": [first["model"]["base"], second["model"]["base"]]}
    return scenario.replace(
        agents=None, plant=first | {"base": [first["base"], second["base"]], "model": model}
    )


def speed():
    scenario = ring(PANDAS, drive=1.3, masses=1.2)
    alone = scenario.set(ALONE)
    predicted, found = fs.simulate(alone).metrics["squeeze"], Carrying(alone).run(SECONDS)[0].max()
    peer, most = quickest(lambda: carry_in_numpy(scenario), 2)
    per_tick = 1e6 * TICK / SECONDS
    rows = [
        ("Peak squeeze with sharing off (N)", f"{predicted:.1f}", f"{found:.1f}"),
        ("Peak squeeze with sharing (N)", f"{fs.simulate(scenario).metrics['squeeze']:.1f}", f"{most:.1f}"),
    ]
    for title, case in (
        ("one `[plant]` for both", as_one_plant(scenario)),
        ("an override for one", scenario),
    ):
        own = quickest(partial(fs.simulate, case, threads=1), 5)[0]
        ours = f"{per_tick * own:.0f}, or {peer / own:.1f}x as fast"
        rows.append((f"A tick of `simulate`, with {title} (µs)", ours, f"{per_tick * peer:.0f}"))
    rows.append(("A node's step, called from Python (µs)", f"{1e6 * node_step(scenario):.1f}", ""))
    table("Two Pandas", "followsuit", "MuJoCo")
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("squeeze", "faults", "drift", "speed"):
        {"squeeze": squeeze, "faults": faults, "drift": drift, "speed": speed}[name]()
