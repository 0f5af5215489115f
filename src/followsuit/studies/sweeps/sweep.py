"""Grids and Monte Carlo: many runs of one scenario."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from typing import Any

import numpy as np

from followsuit.parameters import Progress
from followsuit.phrases import count
from followsuit.results.metrics import check_limits
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.studies.running.distributions import Distribution
from followsuit.studies.running.evaluation import Outcome
from followsuit.studies.running.journal import Journal, open_journal
from followsuit.studies.running.learning import learned
from followsuit.studies.running.plan import Plan, Vary, whole
from followsuit.studies.running.workers import Workers, open_workers
from followsuit.studies.sweeps.outcome import Sweep

RUNS, CURVES = 100, 96


def sweep(
    scenario: Scenario,
    runs: int | None = None,
    vary: Vary | None = None,
    *,
    seed: int | None = None,
    limits: Mapping[str, float] | None = None,
    curves: int = CURVES,
    checkpoint: str | PathLike[str] | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Sweep:
    """Run `scenario` many times. A run that diverges is counted, and disturbs no other.

    Args:
        runs: How many runs to make at each point of the grid. The default is 100, or 1 for a plain grid.
        vary: What to vary, by key. A list of values is an axis of the grid. A distribution, such as
            `Uniform`, gives each run a draw.
        seed: The first run's seed, from which the others count up. The default is the scenario's.
        limits: The most that each metric may be. A run that exceeds a limit counts as failed.
        curves: How many of the first runs keep their error against time. With 0, only metrics are kept.
        checkpoint: A file that keeps each finished run, so that the same call can go on from there.
        threads: The most cores to use. The default is all.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`. The default is local threads.
    """
    check_limits(limits or {}, require_scenario(scenario).system)
    if runs is None:
        runs = 1 if vary and not any(isinstance(choice, Distribution) for choice in vary.values()) else RUNS
    curves = whole("curves", curves, 0, 10_000)
    plan = Plan.of(scenario, vary, runs, seed)
    with (
        open_workers(threads, scheduler) as workers,
        nullcontext() if checkpoint is None else open_journal(checkpoint, plan) as journal,
    ):
        plan = learned(plan, threads, progress)
        return carry_out(plan, workers, limits=limits, curves=curves, journal=journal, progress=progress)


def carry_out(
    plan: Plan,
    workers: Workers,
    *,
    limits: Mapping[str, float] | None = None,
    curves: int = 0,
    journal: Journal | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Makes the runs of `plan` that `journal` does not hold yet."""
    runs = Sweep(plan, limits or {})
    for outcome in journal.read(len(plan)) if journal else ():
        runs.add(outcome)
    runs.resumed = done = int(runs.finished.sum())

    def receive(outcomes: Sequence[Outcome]) -> None:
        nonlocal done
        if journal and outcomes:
            journal.write(outcomes)
        for outcome in outcomes:
            runs.add(outcome)
        done += len(outcomes)
        if progress and not outcomes:
            progress(f"Making {count(len(plan), 'run')}", done / len(plan))

    workers.run(plan, np.flatnonzero(~runs.finished), curves, receive)
    return runs
