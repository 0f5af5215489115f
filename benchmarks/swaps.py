"""Seeded swaps of 20 robots under the safety filter: the least distance, and how many arrive in 60 s."""

import numpy as np
from cases import row

import followsuit as fs
from followsuit.simulation.ensemble import run_many

ROBOTS, TRIALS, BATCH = 20, 1000, 40
FORCE = fs.load("swap").set({"graph.agents": ROBOTS, "agents": None, "plant.parameters.mass": 1.0})
VELOCITY = FORCE.replace(
    plant={"kind": "linear", "A": np.zeros((2, 2)), "B": np.eye(2), "states": ["x", "y"], "input_limit": 1},
    leader={"state": [0, 0]},
    controller={"kind": "linear", "K": 1},
)


def trial(base, seed, spread):
    """Even seeds cross a circle. Odd ones trade the places of a rough grid at random."""
    random, size = np.random.default_rng(seed), len(base.get("leader.state"))
    angles = 2 * np.pi / ROBOTS * (np.arange(ROBOTS) + random.uniform(-0.15, 0.15, ROBOTS))
    grid = 1.5 * np.indices((5, 4)).reshape(2, -1).T + random.uniform(-0.2, 0.2, (ROBOTS, 2))
    start = np.pad(
        grid if seed % 2 else 4 * np.column_stack([np.cos(angles), np.sin(angles)]), [(0, 0), (0, size - 2)]
    )
    changes = {"agents": {"initial": start, "offsets": random.permutation(start) if seed % 2 else -start}}
    changes |= {"simulation": {"duration": 60, "sample_time": 0.05, "record_time": 0.0125}}
    if spread:
        changes["plant.parameters.mass"] = random.uniform(1 - spread, 1 + spread, ROBOTS)
    return base.set(changes).system


def swaps(name, base, spread=0.0):
    """Distances are measured four times a tick. A robot has arrived if it ends within 5 cm of its goal."""
    least, arrived, (first, second) = [], [], np.triu_indices(ROBOTS, 1)
    for batch in np.arange(TRIALS).reshape(-1, BATCH):
        systems = [trial(base, seed, spread) for seed in batch]
        for system, record in zip(systems, run_many(systems), strict=True):
            places = record.states[:, 0] + 1j * record.states[:, 1]
            least.append(abs(places[first] - places[second]).min())
            arrived.append(abs(places[:, -1] - system.offsets[:, :2] @ [1, 1j]) < 0.05)
    shares = (f"{100 * share:.1f}%" for share in (np.mean(arrived), np.all(arrived, axis=1).mean()))
    row(name, f"{min(least):.7f}", int((np.array(least) < 0.5).sum()), *shares)


if __name__ == "__main__":
    row(
        "Input",
        "Least distance (limit 0.5)",
        "Swaps under the limit",
        "Robots that arrive",
        "Swaps in which all do",
    )
    row(*["---"] * 5)
    swaps("Velocity", VELOCITY)
    swaps("Force", FORCE)
    swaps("Force, masses up to 20% off", FORCE, 0.2)
