"""Kuramoto networks and a flock against compiled peers, at equal accuracy, warm and on one thread.

Each ratio is the peer's time over that of a whole call of `fs.simulate`. The peers work out no metrics.
Give sizes of Kuramoto network as arguments to run only those.
"""

import os
import sys
import tracemalloc
from functools import cache, partial

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import casadi as ca
import numpy as np
from cases import best_time, row, seconds
from peers import networks

import followsuit as fs

SAMPLES, GAIN, DURATION, LARGE = 10, 0.3, 20, 10_000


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


def for_peers(scenario, by_degree):
    """The order of the agents, then their starts, frequencies, and each edge's receiver and sender.
    Agents in order of degree spare a peer's loop over edges most of its mispredicted branches.
    """
    system = scenario.system
    edges, agents = system.coupling.graph, system.graph.agents
    degrees = np.bincount(edges.receivers - 1, minlength=agents)
    order = np.argsort(degrees * by_degree, kind="stable")
    owners, others = (np.int32(order.argsort()[nodes - 1]) for nodes in (edges.receivers, edges.senders))
    listed, omega = np.lexsort((others, owners)), np.array(scenario.get("plant.parameters.omega"))
    return order, system.initial[order, 0], omega[order], owners[listed], others[listed]


def peers_of(scenario):
    """JAX, Numba and tuned Numba, as functions of the steps between samples and the number of samples."""
    span = scenario.system.settings.duration / SAMPLES
    plain, tuned = for_peers(scenario, False), for_peers(scenario, True)

    def with_jax(stride, samples):
        return np.asarray(networks.jax_kuramoto(*plain[1:], GAIN, span / stride, samples * stride, stride))

    def with_numba(waves, order, start, omega, owners, others):
        firsts, back = np.searchsorted(owners, np.arange(len(order) + 1)).astype(np.uint32), order.argsort()
        return lambda stride, samples: networks.kuramoto(
            waves, start, omega, firsts, others, GAIN, span / stride, samples * stride, stride
        ).take(back, axis=1)

    return with_jax, with_numba(networks.library_waves, *plain), with_numba(networks.polynomial_waves, *tuned)


@cache
def equal_accuracy(agents):
    """The fewest steps between samples that make the peers as accurate as our default, and both errors."""
    scenario = kuramoto_scenario(agents, DURATION)
    reference = fs.simulate(scenario.set({"simulation.tolerance": 1e-11})).states[:, 0].T

    def error(stored):
        return np.sqrt(np.mean((stored - reference) ** 2))

    own, peer, stride = error(fs.simulate(scenario).states[:, 0].T), peers_of(scenario)[-1], 10
    while (theirs := error(peer(stride, SAMPLES))) > 1.1 * own:
        stride += 1
    return stride, f"{own:.0e} / {theirs:.0e}"


def kuramoto(agents):
    """Each agent has about six edges. A network too LARGE to run many times takes the steps of a smaller
    one, and its peers are timed over a part of the run, since each of their steps costs the same.
    """
    scenario, (stride, errors) = kuramoto_scenario(agents, DURATION), equal_accuracy(min(agents, LARGE))
    peers, edges = peers_of(scenario), len(scenario.system.coupling.graph.weights)
    large, results = agents > LARGE, []
    tracemalloc.start()
    ours = seconds(lambda: results.append(fs.simulate(scenario, threads=1)))
    memory, _ = tracemalloc.get_traced_memory()[1] / edges, tracemalloc.stop()
    ours = ours if large else best_time(lambda: fs.simulate(scenario, threads=1), 9)
    ratios = []
    for peer, slow in zip(peers, (True, True, False), strict=True):
        steps, samples = (
            (2 if large and slow else stride),
            (1 if large or (slow and agents > 1000) else SAMPLES),
        )
        stored = peer(steps, 1)[1]
        assert steps < stride or np.abs(stored - results[0].states[:, 0, 1]).max() < 1e-4
        spent = best_time(partial(peer, steps, samples), 0 if large else 5)
        ratios.append(f"{spent * stride * SAMPLES / (steps * samples) / ours:.1f}")
    row("Kuramoto", agents, f"{1e3 * ours:,.1f}", "" if large else errors, *ratios, f"{memory:.0f}")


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
        kuramoto(size)
    flock(10_000)
