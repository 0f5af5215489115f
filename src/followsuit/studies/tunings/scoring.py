"""How tuning judges a candidate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followsuit.parameters import Array
from followsuit.studies.sweeps.outcome import Sweep

PEAK_MARGIN, MEAN_MARGIN = 0.2, 0.05
"""How far under a limit tuning aims, since fresh seeds may be less kind. A peak varies the most."""
MARGIN_WEIGHT = 5.0
"""1% more of a margin is worth 5% of the objective."""


def is_peak(metric: str) -> bool:
    return metric.startswith("peak_")


def level(metric: str, values: Array) -> float:
    """What a limit applies to: the largest of a peak over the runs, and the mean of any other metric."""
    return float(values.max() if is_peak(metric) else values.mean())


class Score(NamedTuple):
    """Compared in this order, and lower is better."""

    diverged: float
    """The share of runs."""
    excess: float
    """The sum of log(level / limit), over the limits that are passed."""
    merit: float
    """The log of the objective, plus a charge for eating into the margins."""
    objective: float

    def softened(self, weight: float) -> tuple[float, ...]:
        """An order in which passing a limit only has a price, so that a search can cross such ground."""
        return self.diverged, self.merit + weight * self.excess, self.excess


REFUSED = Score(math.inf, math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Judge:
    metric: str
    limits: Mapping[str, float]
    margins: bool

    def scores(self, runs: Sweep) -> list[Score]:
        """One for each case of the sweep's plan."""
        shape = runs.plan.repeats, len(runs.plan.cases), -1
        totals = {name: runs.totals(name).reshape(shape) for name in (self.metric, *self.limits)}
        ends = runs.failure_time.reshape(shape)
        return [
            self._score(ends[:, k], {name: v[:, k] for name, v in totals.items()}) for k in range(shape[1])
        ]

    def _score(self, ends: Array, totals: Mapping[str, Array]) -> Score:
        failed = np.isfinite(ends)
        if failed.any():  # Of two that blow up, the one that lasts longer points the way.
            return Score(float(failed.mean()), 0.0, -float(ends[failed].mean()), math.inf)
        objective, excess, charge = float(totals[self.metric].mean()), 0.0, 0.0
        for name, limit in self.limits.items():
            if limit < math.inf:
                over = _log(level(name, totals[name])) - _log(limit)
                margin = -math.log1p(-(PEAK_MARGIN if is_peak(name) else MEAN_MARGIN) * self.margins)
                excess += max(over, 0.0)
                charge += MARGIN_WEIGHT * min(max(over + margin, 0.0), margin)
        return Score(0.0, excess, _log(objective) + charge, objective)


def _log(value: float) -> float:
    return math.log(max(value, 1e-300))
