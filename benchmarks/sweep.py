"""A sweep of 1,000 runs of the published arms, against `jax.vmap` on the same cores and against single runs.

python benchmarks/sweep.py           throughput
python benchmarks/sweep.py memory    peak memory for 1,000 and for 100,000 short runs
python benchmarks/sweep.py tune      what `tune` gains on 50 fresh seeds, from three sets of training seeds
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from cases import best_time, row, seconds

import followsuit as fs
from followsuit.simulation.simulation import cores

RUNS, TICKS = 1000, 30_000


def random_arms(duration=TICKS / 1000):
    changes = {"agents.initial": None, "agents.spread": 5.0, "simulation.duration": duration}
    return fs.load("published-arms", changes)


def vmap_time(starts):
    """Seconds and RMS errors, with a batch on each core. Compiling is not timed."""
    import jax
    from peers import with_jax

    batches = np.split(starts, max(n for n in range(1, cores() + 1) if RUNS % n == 0))
    batched = jax.jit(jax.vmap(lambda start: with_jax.arms(start, TICKS, TICKS)[1:]))
    compiled = batched.lower(batches[0]).compile()
    with ThreadPoolExecutor(len(batches)) as pool:
        start = time.perf_counter()
        errors = np.concatenate([*pool.map(lambda batch: np.asarray(compiled(batch)[0]), batches)])
        return time.perf_counter() - start, errors


def throughput():
    scenario, sweeps = random_arms(), []
    fs.sweep(scenario, 16, curves=0)
    ours = seconds(lambda: sweeps.append(fs.sweep(scenario, RUNS, curves=0)))
    runs = sweeps[0]
    row("Measure", "Result")
    row("---", "---")
    row(f"Sweep of {RUNS:,} runs on {cores()} cores", f"{ours:.1f} s")

    inner = np.vstack([np.zeros((2, 5)), np.ones((4, 5))])  # the law's integral and weights
    starts = np.array([np.vstack([runs.scenario(k).system.initial.T, inner]) for k in range(RUNS)])
    theirs, errors = vmap_time(starts)
    np.testing.assert_allclose(errors, runs.metrics["rms_error"], rtol=0.02)
    row("`jax.vmap` on the same cores, over ours", f"{theirs / ours:.1f}x")

    def alone():
        for seed in range(64):
            fs.simulate(scenario.set({"simulation.seed": seed, "simulation.record_time": 30}), threads=1)

    together = best_time(lambda: fs.sweep(scenario, 64, curves=0, threads=1), 2)
    row("A run alone over a run in a sweep, one thread", f"{best_time(alone, 2) / together:.2f}x")


def peak_memory(runs):
    fs.sweep(random_arms(0.02), runs, curves=0).summary()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def memory():
    row("Runs", "Peak memory (MiB)")
    row("---", "---")
    fs.sweep(random_arms(0.02), 1000, curves=0)  # so that neither process has to compile
    for runs in (1000, 100_000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            row(runs, round(pool.apply(peak_memory, (runs,))))


def tune():
    row("First seed", "RMS error falls by", "Largest peak torque (N m)", "Mean variation (N m/s)")
    row(*["---"] * 4)
    for seed in (0, 1000, 2000):
        found = fs.tune(random_arms(), seed=seed).to_dict()
        levels = (f"{found['before'][k]:,.0f} to {found['after'][k]:,.0f}" for k in found["limits"])
        row(seed, f"{found['improvement']:.1f}x", *levels)


if __name__ == "__main__":
    {"memory": memory, "tune": tune, "": throughput}["".join(sys.argv[1:])]()
