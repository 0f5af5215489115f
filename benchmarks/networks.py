"""Kuramoto networks and a flock against compiled peers, at equal accuracy, warm and on one thread.

Each ratio is the peer's time over that of a whole call of `fs.simulate`. The peers work out no metrics.
Give sizes of Kuramoto network as arguments to run only those.
"""

import os
import sys
import tracemalloc

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import casadi as ca
import jax
import numpy as np
from cases import best_time, row
from peers import networks

import followsuit as fs

SAMPLES, GAIN = 10, 0.3


def kuramoto_scenario(agents, duration):
    random = np.random.default_rng(agents)
    plant = {
        "kind": "equations",
        "states": ["theta"],
        "inputs": ["u"],
        "dynamics": [f"omega + {GAIN} * pull"],
    }
    return fs.Scenario(
        graph={"agents": agents},
        plant=plant | {"parameters": {"omega": random.normal(0, 1, agents)}},
        coupling={"kind": "random", "terms": {"pull": "weight * sin(other.theta - theta)"}},
        agents={"spread": np.pi},
        simulation={"duration": duration, "record_time": duration / SAMPLES},
    )


def kuramoto(agents, duration):
    """Each agent has about six edges. The peers take the longest step that is as accurate as our default."""
    scenario = kuramoto_scenario(agents, duration)
    system, repeats = scenario.system, 5 if agents < 10**5 else 0
    edges = system.coupling.graph
    order = np.lexsort((edges.senders, edges.receivers))
    owners, others = (np.int32(nodes[order] - 1) for nodes in (edges.receivers, edges.senders))
    firsts = np.searchsorted(owners, np.arange(agents + 1)).astype(np.uint32)
    case = system.initial[:, 0].copy(), np.array(scenario.get("plant.parameters.omega"))

    def steps(stride):
        return GAIN, duration / SAMPLES / stride, SAMPLES * stride, stride

    def peer(waves, stride):
        return networks.kuramoto(waves, *case, firsts, others, *steps(stride))

    def error(stored):
        return np.sqrt(np.mean((stored - reference) ** 2))

    reference = fs.simulate(scenario.set({"simulation.tolerance": 1e-9})).states[:, 0].T
    tracemalloc.start()
    own, stride = error(fs.simulate(scenario).states[:, 0].T), round(4 * duration / SAMPLES)
    memory, _ = tracemalloc.get_traced_memory()[1] / len(others), tracemalloc.stop()
    while (theirs := error(peer(networks.polynomial_waves, stride))) > 1.1 * own:
        stride = max(stride + 1, int(stride * (theirs / own) ** 0.25))
    networks.kuramoto(networks.library_waves, *case, firsts, others, GAIN, 1.0, 0, 1)
    ours = best_time(lambda: fs.simulate(scenario, threads=1), repeats)
    peers = (
        lambda: jax.block_until_ready(networks.jax_kuramoto(*case, owners, others, *steps(stride))),
        lambda: peer(networks.library_waves, stride),
        lambda: peer(networks.polynomial_waves, stride),
    )
    ratios = (f"{best_time(each, repeats) / ours:.1f}" for each in peers)
    row("Kuramoto", agents, f"{1e3 * ours:.1f}", f"{own:.0e} / {theirs:.0e}", *ratios, f"{memory:.0f}")


class Flocking(fs.Law):
    def control(self, agent):
        edge = agent.nearby(agent.x)
        apart = edge.value - agent.x
        return edge.sum((1 - ca.sumsqr(apart[:2])) * (apart[2:] - 0.1 * apart[:2]))


def flock(agents, ticks=1000, dt=0.01):
    """Each agent starts with about nine others in range."""
    random, side = np.random.default_rng(0), np.sqrt(agents / 3)
    start = np.hstack([random.uniform(0, side, (agents, 2)), random.normal(1, 0.5, (agents, 2))])
    scenario = fs.Scenario(
        graph={"agents": agents},
        plant=(np.eye(4, k=2), np.eye(4)[:, 2:]),
        agents={"initial": start},
        nearby={"position": ["x1", "x2"], "range": 1.0},
        controller=Flocking(),
        simulation={"duration": ticks * dt, "sample_time": dt, "record_time": ticks * dt / SAMPLES},
    )
    gap = abs(
        networks.flock(start, dt, ticks, ticks // SAMPLES).transpose(1, 2, 0) - fs.simulate(scenario).states
    )
    ours = best_time(lambda: fs.simulate(scenario, threads=1), 3)
    theirs = best_time(lambda: networks.flock(start, dt, ticks, ticks // SAMPLES), 3)
    row(
        "Flock", agents, f"{1e3 * ours:.1f}", f"differ by {gap.max():.0e}", "", "", f"{theirs / ours:.1f}", ""
    )


if __name__ == "__main__":
    row("Case", "Agents", "Ours (ms)", "Error, ours / peers", "JAX", "Numba", "Numba, tuned", "Bytes an edge")
    row(*["---"] * 8)
    for size in [*map(int, sys.argv[1:])] or (100, 10_000, 1_000_000):
        kuramoto(size, 20)
    flock(10_000)
