"""CMA-ES under limits, over many seeds.

A controller's landscape has several basins, so scans along each number pick where CMA-ES starts.
Ranking a generation takes only a few seeds: the hardest so far, and others in turn. Now and then its winner
runs on all of them, and only such a candidate can be returned.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array, Progress
from followsuit.studies.running.plan import Plan
from followsuit.studies.running.workers import Workers
from followsuit.studies.sweeps.outcome import Sweep
from followsuit.studies.sweeps.sweep import carry_out
from followsuit.studies.tunings.scoring import REFUSED, Score, Scoring, is_peak
from followsuit.studies.tunings.space import Space

SCANS, STOPS = 3, 24
"""Rounds of scanning, and the values tried for each number in a round."""
SAMPLE, HARD = 4, 2
"""Seeds in a generation, and the most of them that are there for being hard."""
EVERY = 5
"""Generations between trials on all seeds."""
STEP = 0.05
"""How far CMA-ES first looks, as a share of each range: a factor of 2 where no bounds are given."""
PRICE, DEARER = 1.0, 1.5
"""Of passing a limit: at first, and how it rises after each generation whose winner does."""
NEAR = 0.4
"""The excess over the limits at which CMA-ES may start."""
GLIMPSES, WILD = (1e-4, 0.02), 4.0
"""A candidate is dropped if, in these shares of a run, its input is this many times the limit. An unstable
loop can cost the integrator a hundred times as much as a sound one."""


@dataclass(frozen=True)
class Search:
    plan: Plan
    space: Space
    judge: Scoring
    workers: Workers
    progress: Progress | None

    def run(self, start: Sweep, generations: int) -> list[tuple[Score, dict[str, Any]]]:
        """The best candidate so far: at the start, where it changes nothing, and after each generation."""
        from cmaes import CMA

        given = self.judge.scores(start)[0]
        history: list[tuple[Score, dict[str, Any]]] = [(given, {})]
        hard, turns = self._hardest(start), cycle(self.plan.seeds)
        origin, price = self._scout(hard[:1] or self.plan.seeds[:1])
        size = max(len(origin), 2)  # CMA-ES needs two dimensions, and a spare one does no harm
        bounds = np.tile([0.0, 1.0], (size, 1))
        population = 2 * (4 + int(3 * np.log(size)))  # twice the usual, as a few seeds rank only roughly
        strategy = CMA(
            np.resize(origin, size), STEP, bounds, seed=self.plan.seed % 2**32, population_size=population
        )

        for done in range(1, generations + 1):
            share = done / (generations + 1)
            points = [strategy.ask() for _ in range(strategy.population_size)]
            cases = [self.space.values(point[: len(origin)]) for point in points]
            others = (seed for seed in turns if seed not in hard)
            seeds = [*hard, *islice(others, min(SAMPLE, self.plan.repeats) - len(hard))]
            scores = self._scores(cases, seeds, share)
            order = _ranked(scores, price)
            strategy.tell([(points[k], rank) for rank, k in enumerate(order)])
            price *= DEARER if scores[order[0]].excess and price < 1e6 else 1

            found, winner = min(zip(scores, cases, strict=True), key=lambda pair: pair[0])
            if len(seeds) < self.plan.repeats and found != REFUSED:
                left, found = generations - done, REFUSED
                if left < EVERY or left % EVERY == 0:
                    trial = self._run(replace(self.plan, cases=[winner]), share)
                    found = self.judge.scores(trial)[0]
                    hard = list(dict.fromkeys(self._hardest(trial) + hard))[:HARD]
            # A wider margin alone is no reason to make a sound scenario worse.
            gains = found[:2] < given[:2] or found.objective < given.objective
            history.append((found, winner) if gains and found < history[-1][0] else history[-1])
        return history

    def _scout(self, seeds: Sequence[int]) -> tuple[Array, float]:
        """Each round tries each number from bound to bound, and makes the one move that gains the most.

        The last move is made at a price, which is returned, high enough to end near the limits.
        """
        point, random = self.space.start(), np.random.default_rng(self.plan.seed)
        for _ in range(SCANS):
            points = np.tile(point, (1 + STOPS * len(point), 1))
            for k, scan in enumerate(np.split(points[1:], len(point))):
                scan[:, k] = (np.arange(STOPS) + random.random()) / STOPS
            scores = self._scores([self.space.values(point) for point in points], seeds, 0.0)
            point = points[_ranked(scores, PRICE)[0]]
        for price in PRICE * DEARER ** np.arange(30):
            if scores[best := _ranked(scores, price)[0]].excess < NEAR:
                return points[best], price
        return point, PRICE

    def _scores(self, cases: Sequence[dict[str, Any]], seeds: Sequence[int], share: float) -> list[Score]:
        system, kept = self.plan.base.system, [k for k, case in enumerate(cases) if self._is_valid(case)]
        for part in GLIMPSES if kept and "peak_input" in self.judge.limits else ():
            duration = min(
                max(part * system.settings.duration, 2 * (system.sample_time or 0)), system.settings.duration
            )
            brief = {"simulation.duration": duration, "simulation.metrics_from": None}
            glimpse = replace(self.plan, cases=[cases[k] | brief for k in kept], seeds=seeds[:1])
            peaks = self._run(glimpse, share).totals("peak_input").reshape(len(kept), -1).max(axis=1)
            most = WILD * max(self.judge.limits["peak_input"], peaks.min())
            kept = [k for k, peak in zip(kept, peaks, strict=True) if peak <= most]
        plan = replace(self.plan, cases=[cases[k] for k in kept], seeds=seeds)
        scores = dict(zip(kept, self.judge.scores(self._run(plan, share)) if kept else (), strict=True))
        return [scores.get(k, REFUSED) for k in range(len(cases))]

    def _run(self, plan: Plan, share: float) -> Sweep:
        tell = self.progress
        return carry_out(plan, self.workers, progress=tell and (lambda *_: tell("Tuning", share)))

    def _is_valid(self, values: dict[str, Any]) -> bool:
        try:
            self.plan.base.perturb(values)
        except ScenarioError:
            return False
        return True

    def _hardest(self, runs: Sweep) -> list[int]:
        """The seeds of the worst run by each limited peak, or of the first to diverge."""
        peaks = [name for name in self.judge.limits if is_peak(name, runs)]
        names = [self.judge.metric] if runs.diverged.any() else peaks
        seeds = (runs.plan.seeds[runs.worst_run(name) // runs.plan.points] for name in names)
        return list(dict.fromkeys(seeds))[:HARD]


def _ranked(scores: Sequence[Score], price: float) -> list[int]:
    return sorted(range(len(scores)), key=lambda k: scores[k].softened(price))
