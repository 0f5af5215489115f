"""What a policy costs on the true plant when it is learned from logs, against one from the true model.

    python benchmarks/identifying.py [logs | online] [SEED]

`logs` fits 30 s of each agent at 100 Hz, with noise of 0.01 and no equations. `online` learns during one
run of 60 s, with no equations and with the same noise in the loop. It leaves out the pendulums: on the
inverted ones and on the pairs, refitting is too slow.
"""

import sys
import time
from pathlib import Path

import followsuit as fs
from followsuit.display.table import Table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from plant_logs import CASES, logs_of, scenario_of

STARTS = 256
ONLINE = {"controller.online": True, "sensors.noise": 0.01, "simulation.sample_time": 0.01}


def cost(true, policy):
    """Summed over the agents, as a mean over the same random starts."""
    return fs.sweep(true.replace(controller=policy), STARTS).metrics["cost"].sum(axis=0).mean()


def row(name, case, online, seed):
    true, unknown = (scenario_of(case, model=model).set({"simulation.seed": seed}) for model in ({}, None))
    logs, began = logs_of(case, seed=seed), time.process_time()
    known = unknown.set(ONLINE if online else {"plant.model": fs.identify(unknown, logs).table()})
    try:
        policy = fs.learn(known)
    except fs.ComputationError as error:
        return [name, len(case.leader), None, None, type(error).__name__, None]
    seconds, costs = time.process_time() - began, [cost(true, each) for each in (fs.learn(true), policy)]
    return [name, len(case.leader), *costs, f"{costs[1] / costs[0]:.4f}", seconds]


if __name__ == "__main__":
    online, seed = "online" in sys.argv, next((int(word) for word in sys.argv[1:] if word.isdecimal()), 0)
    cases = {name: case for name, case in CASES.items() if not (online and "pendulum" in name)}
    header = ["Plant", "States", "From the true model", "With no equations", "Ratio", "CPU seconds"]
    print(Table(header, [row(name, case, online, seed) for name, case in cases.items()]))
