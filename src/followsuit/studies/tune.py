"""Searches a controller's options with CMA-ES, over the uncertainty of a sweep."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from followsuit.errors import ComputationError, ScenarioError
from followsuit.parameters import Progress
from followsuit.results.metrics import MEANINGS
from followsuit.scenario.scenario import Scenario
from followsuit.studies.plan import MOST_RUNS, Plan, Vary, whole
from followsuit.studies.runs import Sweep, check_limits, check_metric
from followsuit.studies.space import Ranges, Space
from followsuit.studies.sweep import carry_out
from followsuit.studies.tuning import Tuning, is_peak, level
from followsuit.studies.workers import Workers, open_workers

HELD = ("peak_input", "input_variation")
PEAK_MARGIN, MEAN_MARGIN = 0.2, 0.05
"""How far under a limit the search aims, since fresh seeds may be less kind. A peak varies the most."""
STEP = 0.12
"""CMA-ES's first standard deviation, in the unit cube."""


class Score(NamedTuple):
    """Compared in this order, and lower is better."""

    diverged: float
    """The share of runs."""
    excess: float
    """Over the limits less their margins, in shares of each."""
    objective: float


def tune(
    scenario: Scenario,
    options: Ranges | None = None,
    metric: str = "rms_error",
    limits: Mapping[str, float | None] | None = None,
    *,
    runs: int = 64,
    vary: Vary | None = None,
    fresh: int = 50,
    generations: int = 30,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Tuning:
    """Lower the mean of `metric` over `runs` seeds, then measure the outcome on `fresh` other seeds.

    options  keys, or {key: (low, high)}. By default, the numbers that the `[controller]` table states.
    limits   {metric: the most allowed, or None for no more than now}. A peak counts by its largest over
             the runs, any other metric by its mean. By default, peak input and chattering may not rise.

    The other arguments are those of `sweep`.
    """
    limits = dict.fromkeys(name for name in HELD if name != metric) if limits is None else dict(limits)
    for name in (metric, *limits):
        check_metric(name, MEANINGS)
    check_limits({name: most for name, most in limits.items() if most is not None})
    generations = whole("generations", generations, 1, 100_000)
    space, plan = Space.of(scenario, options), Plan.of(scenario, vary, runs, seed)
    held_out = replace(
        plan, seed=plan.seed + runs, repeats=whole("fresh", fresh, 1, MOST_RUNS // plan.points)
    )
    if both := space.sides.keys() & {*plan.grid, *plan.random}:
        raise ScenarioError(both.pop(), "It is both tuned and varied.", "Do one or the other.")

    with open_workers(threads, scheduler) as workers:
        start = carry_out(plan, workers, progress=progress)
        for name in (metric, *limits):
            check_metric(name, start.metrics)
        if start.identical:
            plan = replace(plan, repeats=1)
        margins = {name: (PEAK_MARGIN if is_peak(name) else MEAN_MARGIN) * (len(plan) > 1) for name in limits}
        aims = {name: most * (1 - margins[name]) for name, most in _in_force(limits, start).items()}
        values, history = _search(plan, space, _Judge(metric, aims), start, generations, workers, progress)
        tuned = scenario.set(values)
        before = carry_out(held_out, workers, curves=32, progress=progress)
        after = carry_out(replace(held_out, base=tuned), workers, curves=32, progress=progress)
    values = {key: values.get(key, scenario.get(key)) for key in space.sides}
    return Tuning(tuned, values, metric, _in_force(limits, before), before, after, np.array(history))


def _in_force(limits: Mapping[str, float | None], present: Sweep) -> dict[str, float]:
    return {
        name: level(name, present.totals(name)) if most is None else most for name, most in limits.items()
    }


class _Judge(NamedTuple):
    metric: str
    aims: Mapping[str, float]

    def scores(self, runs: Sweep) -> list[Score]:
        """One for each case of the sweep's plan."""
        cases = len(runs.plan.cases)

        def split(values: np.ndarray) -> np.ndarray:
            return values.reshape(runs.plan.repeats, cases, -1).swapaxes(0, 1).reshape(cases, -1)

        excess = np.zeros(cases)
        for name, aim in self.aims.items():
            levels = [level(name, values) for values in split(runs.totals(name))]
            excess += [(value - aim) / (aim or 1) if value > aim else 0 for value in levels]
        # Of two candidates that both blow up, the one that lasts longer points the way.
        lasted = split(np.where(runs.diverged, runs.failure_time, 0)).mean(axis=1)
        diverged = split(runs.diverged).mean(axis=1)
        objective = np.where(diverged > 0, -lasted, split(runs.totals(self.metric)).mean(axis=1))
        return list(map(Score, diverged.tolist(), excess.tolist(), objective.tolist()))


def _search(
    plan: Plan,
    space: Space,
    judge: _Judge,
    start: Sweep,
    generations: int,
    workers: Workers,
    progress: Progress | None,
) -> tuple[dict[str, Any], list[float]]:
    """The best values found, which are none if nothing beats the start, and the best objective so far."""
    from cmaes import CMA

    size = len(origin := space.start())
    mean = np.resize(origin, max(size, 2))  # CMA-ES needs two dimensions, and a spare one does no harm
    strategy = CMA(mean, STEP, np.tile([0.0, 1.0], (len(mean), 1)), seed=plan.seed % 2**32)
    best: tuple[Score, dict[str, Any]] = judge.scores(start)[0], {}
    history = [best[0]]
    for generation in range(generations):

        def told(doing: str, share: float, generation: int = generation) -> None:
            if progress:
                progress(f"Tuning, generation {generation + 1}", (generation + share) / generations)

        points = [strategy.ask() for _ in range(strategy.population_size)]
        cases = {
            k: case for k, point in enumerate(points) if _is_valid(plan, case := space.values(point[:size]))
        }
        found = (
            judge.scores(carry_out(replace(plan, cases=[*cases.values()]), workers, progress=told))
            if cases
            else []
        )
        scores = dict(zip(cases, found, strict=True))
        order = sorted(range(len(points)), key=lambda k: scores.get(k, (math.inf,)))
        strategy.tell([(points[k], rank) for rank, k in enumerate(order)])
        if scores and scores[order[0]] < best[0]:
            best = scores[order[0]], cases[order[0]]
        history.append(best[0])
    if best[0].diverged:
        raise ComputationError(
            "Runs diverged under every candidate. Widen the bounds, or tune other options."
        )
    return best[1], [math.inf if score.diverged else score.objective for score in history]


def _is_valid(plan: Plan, values: dict[str, Any]) -> bool:
    try:
        plan.base.set(values)
    except ScenarioError:
        return False
    return True
