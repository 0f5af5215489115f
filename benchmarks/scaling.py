"""Threads, start-up, and time and memory for large networks."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import arms, best_time, fresh, ring, row, seconds

import followsuit as fs


def large(case, agents, duration):
    """Seconds for a whole run with the default samples, its steps, and the process's peak memory in MiB."""
    fs.simulate(case(5, duration, 1))
    changes = {"simulation.record_time": None, "simulation.record_signals": None}
    spent = seconds(lambda: fs.simulate(case(agents, duration, 1).set(changes), threads=1))
    return spent, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def time_per_agent(agents):
    """Of the ring, over 20 s with four samples."""
    scenario = ring(agents, 20, 4)
    return best_time(lambda: fs.simulate(scenario, threads=1), max(1, 50_000 // agents)) / agents


def threads(case, duration):
    scenario = case(10_000, duration, 60)
    one, two = (best_time(lambda count=count: fs.simulate(scenario, threads=count)) for count in (1, 2))
    return one / two


def command(*words):
    return subprocess.run(words, cwd=Path(__file__).parent, check=True, capture_output=True)


def main():
    row("Measure", "Result")
    row("---", "---")
    for name, case, duration in (("arms", arms, 0.6), ("ring", ring, 60)):
        row(f"Two threads over one, {name}, 10,000 agents", f"{fresh(threads, case, duration):.2f}x")
        runs = [fresh(large, case, agents, duration / 2) for agents in (10_000, 100_000)]
        row(
            f"100,000 agents against 10,000, {name}",
            f"{runs[1][0] / runs[0][0]:.1f}x the time, {runs[1][1]:.0f} MiB",
        )
    few, many = (fresh(time_per_agent, agents) for agents in (5_000, 500_000))
    row("Time for each agent, 500,000 against 5,000, ring", f"{many / few:.1f}x")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FOLLOWSUIT_CACHE"] = folder
        run = ["followsuit", "run", "published-arms", "--no-report", "--out", f"{folder}/out"]
        ours = best_time(lambda: command(sys.executable, "-m", *run), 3)
    theirs = best_time(lambda: command(sys.executable, "-m", "peers.with_jax"), 3)
    row(
        "Whole `run published-arms --no-report` against the whole JAX script",
        f"{ours:.2f} s against {theirs:.2f} s",
    )


if __name__ == "__main__":
    main()
