"""The simulator benchmarks' scenarios, and how they are timed and printed."""

import multiprocessing
import os
import tempfile
import time

import followsuit as fs


def arms(agents, duration, samples):
    """The published arms, sampled at 1 kHz, from starts up to 3 rad away."""
    starts = {} if agents == 5 else {"agents.initial": None, "agents.spread": [3, 3, 0, 0]}
    return fs.load("published-arms", {"graph.agents": agents, **starts, **_span(duration, samples)})


def ring(agents, duration, samples):
    """Van der Pol oscillators under continuous `lqr`, with every fifth pinned."""
    changes = {
        "controller": {"kind": "lqr"},
        "graph.agents": agents,
        "graph.pinned": list(range(3, agents + 1, 5)),
        "plant.parameters.b": [1.0, 1.5, -0.7, 0.5, -1.2] * (agents // 5),
        "cost.R_neighbour": 0,
    }
    return fs.load("van-der-pol", changes | _span(duration, samples))


def _span(duration, samples):
    return {
        "simulation.duration": duration,
        "simulation.record_time": duration / samples,
        "simulation.record_signals": [],
    }


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_time(work, repeats=5):
    """The first call warms up, and counts only if there are no repeats."""
    first = seconds(work)
    return min((seconds(work) for _ in range(repeats)), default=first)


def fresh(function, *arguments):
    """Calls it in a new process, with no cached machine code."""
    with (
        tempfile.TemporaryDirectory() as os.environ["FOLLOWSUIT_CACHE"],
        multiprocessing.get_context("spawn").Pool(1) as pool,
    ):
        return pool.apply(function, arguments)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells) + " |",
        flush=True,
    )
