"""Makes some runs of a plan, and keeps a few numbers from each. This is all that a worker does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from followsuit.display.decimation import hull
from followsuit.parameters import Progress
from followsuit.results.pictures import error_curve
from followsuit.results.result import Result
from followsuit.scenario.own_code import compare_along
from followsuit.simulation.ensemble import run_many
from followsuit.studies.running.plan import Plan

CURVE_POINTS = 300


class Outcome(NamedTuple):
    """Plain data, which JSON carries exactly."""

    run: int
    metrics: dict[str, Any]
    failure: tuple[int, float] | None
    """The agent and the time."""
    curve: tuple[list[float], list[float]] | None
    """Times, and the peak of the network's RMS tracking error around each."""


def evaluate(
    plan: Plan, runs: Sequence[int], curves: bool = False, threads: int = 1, progress: Progress | None = None
) -> list[Outcome]:
    scenarios = [plan.scenario(run) for run in runs]
    with plan.base.blame():
        records = run_many([s.system for s in scenarios], threads=threads, samples=curves, progress=progress)
        if curves:  # Only these keep their samples.
            compare_along(scenarios[0].system, records[0])
    return [
        Outcome(
            run,
            {name: np.asarray(value).tolist() for name, value in record.metrics.items()},
            (record.failure.agent, record.failure.time) if record.failure else None,
            _curve(Result(record, scenario)) if curves else None,
        )
        for run, scenario, record in zip(runs, scenarios, records, strict=True)
    ]


def _curve(result: Result) -> tuple[list[float], list[float]]:
    error = error_curve(result)
    time, _, peak = hull(result.time, error, error, CURVE_POINTS)
    return time.tolist(), peak.tolist()
