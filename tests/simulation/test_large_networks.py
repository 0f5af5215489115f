"""Networks whose lanes are reordered, or whose passes overlap, against plain sparse algebra."""

import numpy as np
import pytest
from networks import A, B, K, assert_same, linear
from scipy import sparse
from scipy.sparse.linalg import expm_multiply

from followsuit.engine import machine
from followsuit.engine.llvm.target import Target
from followsuit.engine.pipeline import MEET, tasks
from followsuit.simulation import simulation
from followsuit.simulation.ensemble import run_many
from followsuit.simulation.run import run
from followsuit.simulation.setup import Setup


def network(agents, reach, seed=0):
    """Each agent hears one to six others, up to `reach` places away round a circle."""
    random = np.random.default_rng(seed)
    receivers = np.repeat(np.arange(agents), random.integers(1, 7, agents))
    steps = random.integers(1, reach + 1, len(receivers)) * random.choice([-1, 1], len(receivers))
    pairs = np.unique(np.column_stack([(receivers + steps) % agents, receivers]), axis=0) + 1
    edges = [[*pair, weight] for pair, weight in zip(pairs.tolist(), random.random(len(pairs)), strict=True)]
    graph = {"edges": [*([0, k, 1.0] for k in range(1, agents + 1)), *edges]}
    scenario = linear(simulation__duration=1.0, simulation__record_time=0.5)
    return scenario.replace(graph=graph, agents={"spread": 1.0}).system


def finished(system, threads):
    several = simulation.Simulation([Setup(system)], threads=threads)
    several.advance()
    return several.record()


@pytest.mark.parametrize("reach", [1, 40, 1500])
def test_overlapping_passes_change_nothing(monkeypatch, reach):
    system = network(6003, reach)
    record, graph = run(system, threads=1), system.graph
    heard = sparse.csr_array((graph.weights, (graph.receivers, graph.senders)), shape=(6004, 6004))
    laplacian = sparse.diags_array(heard.sum(axis=1)) - heard
    loop = sparse.kron(sparse.eye_array(6004), A) - sparse.kron(laplacian, B @ K)
    exact = expm_multiply(loop.tocsr(), np.r_[system.leader.start(), system.initial.ravel()])
    np.testing.assert_allclose(record.states[..., -1].ravel(), exact[2:], atol=1e-6, rtol=0)

    monkeypatch.setattr(machine, "UNCACHED_BYTES", 0)
    assert_same(finished(system, 3), record)
    monkeypatch.setattr(machine, "CACHED_BYTES", np.inf)
    assert_same(finished(system, 2), record)


def test_reordered_runs_are_the_same_at_any_width_and_in_shared_lanes(monkeypatch):
    systems = [network(101, 30, seed) for seed in range(3)]
    assert all(Setup(system).orders[0] is not None for system in systems)
    alone = [run(system) for system in systems]
    for shared, record in zip(run_many(systems), alone, strict=True):
        assert_same(shared, record)
    monkeypatch.setattr(Target, "host", lambda *_: Target(2))
    monkeypatch.setattr(simulation, "_loops", {})
    assert_same(finished(systems[0], 2), alone[0])


@pytest.mark.parametrize("seed", range(20))
def test_a_chunk_waits_for_its_neighbours(seed):
    random = np.random.default_rng(seed)
    threads, counts, passes = int(random.integers(1, 4)), random.integers(1, 30, 2), 4
    cuts = [[thread * count // threads for thread in range(threads + 1)] for count in counts]
    near = np.eye(counts.sum(), dtype=bool) | (random.random((counts.sum(),) * 2) < 0.02)
    near |= near.T
    when = np.full((passes, counts.sum(), 3), -1)  # The meetings so far, the thread, and its own count.
    for thread, rows in enumerate(tasks(passes, cuts, random.random(counts.sum()), np.nonzero(near))):
        meetings = np.cumsum(rows[:, 0] == MEET)
        assert meetings[-1:].sum() == (passes - 1) * (threads > 1)
        for k, (kind, first, end) in enumerate(rows):
            own = when[kind // 2, kind % 2 * counts[0] :][first:end]
            assert (own < 0).all()
            own[:] = meetings[k], thread, k
    assert (when >= 0).all()
    mine, theirs = np.nonzero(near)
    (met, thread, k), (met_before, other, before) = when[1:, mine].T, when[:-1, theirs].T
    assert np.where(thread == other, before < k, met_before < met).all()
