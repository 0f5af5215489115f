"""Searches a controller's options with CMA-ES, over the uncertainty of a sweep."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from followsuit.errors import ComputationError, ScenarioError
from followsuit.limits import RUNS
from followsuit.parameters import Progress
from followsuit.results.metrics import check_limits, check_metric, known_to
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.studies.running.plan import Plan, Vary, whole
from followsuit.studies.running.workers import open_workers
from followsuit.studies.sweeps.outcome import Sweep
from followsuit.studies.sweeps.sweep import carry_out
from followsuit.studies.tunings.outcome import Tuning
from followsuit.studies.tunings.scoring import Scoring, level
from followsuit.studies.tunings.search import Search
from followsuit.studies.tunings.space import Ranges, Space

HELD = ("peak_input", "input_variation")


def tune(
    scenario: Scenario,
    options: Ranges | None = None,
    metric: str = "rms_error",
    limits: Mapping[str, float | None] | None = None,
    *,
    runs: int = 64,
    vary: Vary | None = None,
    fresh: int = 50,
    generations: int = 50,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Tuning:
    """Lower the mean of `metric` over `runs` seeds, then measure the outcome on `fresh` other seeds.

    The arguments that are not listed here are those of `sweep`.

    Args:
        options: The keys to tune, or {key: (low, high)}. By default, the numbers that `[controller]` states.
        limits: {metric: the most allowed}, where None means no more than now. A peak counts by its largest
            over the runs, and any other metric by its mean. By default, peak input and chattering may not
            rise.
        generations: How long CMA-ES searches.
    """
    limits = dict.fromkeys(name for name in HELD if name != metric) if limits is None else dict(limits)
    for name in (metric, *limits):
        check_metric(name, known_to(require_scenario(scenario).system))
    check_limits({name: most for name, most in limits.items() if most is not None}, scenario.system)
    generations = whole("generations", generations, 1, 100_000)
    space, plan = Space.of(require_scenario(scenario), options), Plan.of(scenario, vary, runs, seed)
    fresh = whole("fresh", fresh, 1, RUNS // plan.points)
    held_out = replace(plan, seeds=range(plan.seed + runs, plan.seed + runs + fresh))
    if both := space.sides.keys() & {*plan.grid, *plan.random}:
        raise ScenarioError(both.pop(), "It is both tuned and varied.", "Do one or the other.")

    with open_workers(threads, scheduler) as workers:
        start = carry_out(plan, workers, progress=progress)
        for name in (metric, *limits):
            check_metric(name, start.metrics)
        if start.identical:
            plan = replace(plan, seeds=plan.seeds[:1])
        judge = Scoring(metric, _in_force(limits, start), margins=plan.repeats > 1, start=start)
        history = Search(plan, space, judge, workers, progress).run(start, generations)
        score, values = history[-1]
        if score.diverged:
            fix = "Widen the bounds, or tune other options."
            raise ComputationError(f"Some run diverged under every candidate. {fix}")
        tuned = scenario.perturb(values)
        before = carry_out(held_out, workers, curves=32, progress=progress)
        after = carry_out(replace(held_out, base=tuned), workers, curves=32, progress=progress)
    values = {key: values.get(key, scenario.get(key)) for key in space.sides}
    course = np.array([np.inf if score.diverged else score.objective for score, _ in history])
    return Tuning(tuned, values, metric, _in_force(limits, before), before, after, course)


def _in_force(limits: Mapping[str, float | None], present: Sweep) -> dict[str, float]:
    return {name: level(name, present) if most is None else most for name, most in limits.items()}
