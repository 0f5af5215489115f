"""The simulator against compiled peers at equal accuracy, warm and on one thread. Takes a few minutes.

Each figure is the peer's time over ours, from the best of several whole calls of `fs.simulate`.
"""

import os

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import numpy as np
from cases import arms, best_time, ring, row
from peers import with_control, with_jax, with_numba

import followsuit as fs
from followsuit.laws.lqr import Lqr

SAMPLES = 60


def gap(stored, reference):
    return np.abs(np.asarray(stored).T - reference).max()


def exact(scenario):
    return fs.simulate(scenario.set({"simulation.tolerance": 1e-11})).states


def ratio(peer, ours, repeats=3):
    return f"{best_time(lambda: jax.block_until_ready(peer()), repeats) / ours:.1f}"


def sampled(agents, duration):
    """The peers take one third-order step a tick, as we do. Errors are compared before chattering sets in."""
    scenario, ticks = arms(agents, duration, SAMPLES), round(1000 * duration)
    start = np.vstack([scenario.system.initial.T, np.zeros((2, agents)), np.ones((4, agents))])
    early = arms(agents, 0.06, SAMPLES)
    reference = exact(early)
    errors = gap(fs.simulate(early).states.T, reference), gap(with_numba.arms(start, 60, 1)[0], reference)
    assert gap(with_jax.arms(start, 60, 1)[0], reference) < 1.01 * errors[1]
    arguments = start, ticks, ticks // SAMPLES
    assert np.isclose(with_numba.arms(*arguments)[1], fs.simulate(scenario).metrics["rms_error"], rtol=0.01)
    ours = best_time(lambda: fs.simulate(scenario, threads=1))
    row(
        "Arms", agents, duration, f"{1e3 * ours:.1f}", "{:.0e} / {:.0e}".format(*errors),
        ratio(lambda: with_jax.arms(*arguments), ours),
        ratio(lambda: with_numba.arms(*arguments), ours),
        "",
        ratio(lambda: with_control.arms(*arguments), ours, 0) if agents == 5 else "",
    )  # fmt: skip


def continuous(agents, duration):
    """Each peer takes the longest step, or the loosest tolerance, that is as accurate as our default."""
    scenario = ring(agents, duration, SAMPLES)
    system, reference = scenario.system, exact(scenario)
    gains = Lqr().parameters(system.design(system.groups[0]))["K"].values[:, 0]
    own = np.array([system.graph.pinning, scenario.get("plant.parameters.b"), *gains.T])
    case = np.ascontiguousarray(system.initial.T), system.leader.start(), own
    error, stride = gap(fs.simulate(scenario).states.T, reference), round(20 * duration / SAMPLES)

    def arguments():
        return *case, duration / SAMPLES / stride, SAMPLES * stride, stride

    while (theirs := gap(with_numba.vectorised_ring(*arguments())[0], reference)) > 1.1 * error:
        stride = max(stride + 1, int(stride * (theirs / error) ** 0.25))
    for peer in (with_numba.ring, with_jax.ring):
        assert np.isclose(gap(peer(*arguments())[0], reference), theirs, rtol=0.01)
    ours, control = best_time(lambda: fs.simulate(scenario, threads=1), 9), ""
    if agents == 5:
        times, tolerance = np.linspace(0, duration, SAMPLES + 1), 1e-5
        while gap(with_control.ring(*case, times, tolerance)[0], reference) > 1.1 * error:
            tolerance /= 2
        control = ratio(lambda: with_control.ring(*case, times, tolerance), ours, 0)
    peers = with_jax.ring, with_numba.ring, with_numba.vectorised_ring
    ratios = [ratio(lambda peer=peer: peer(*arguments()), ours) for peer in peers]
    row("Ring", agents, duration, f"{1e3 * ours:.1f}", f"{error:.0e} / {theirs:.0e}", *ratios, control)


if __name__ == "__main__":
    row(
        "Case",
        "Agents",
        "Run (s)",
        "Ours (ms)",
        "Error, ours / peers",
        "JAX",
        "Numba",
        "Numba, vectorised",
        "python-control",
    )
    row(*["---"] * 9)
    for size in ((5, 30), (100, 30), (10_000, 0.6)):
        sampled(*size)
    for size in ((5, 600), (100, 600), (10_000, 60)):
        continuous(*size)
