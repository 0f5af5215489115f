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
NEAR_ZERO = 0.01
"""A metric that may be negative is taken linearly below this share of its size at the start."""


def _reduction(metric: str, runs: Sweep) -> str | None:
    """None for a built-in metric."""
    return next((own.reduction for own in runs.plan.base.system.metrics if own.name == metric), None)


def is_peak(metric: str, runs: Sweep) -> bool:
    reduction = _reduction(metric, runs)
    return reduction == "max" if reduction else metric.startswith("peak_")


def level(metric: str, runs: Sweep, values: Array | None = None) -> float:
    """What a limit applies to: the largest of a peak over the runs, and the mean of any other metric."""
    values = runs.totals(metric) if values is None else values
    return float(values.max() if is_peak(metric, runs) else values.mean())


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
class Scoring:
    metric: str
    limits: Mapping[str, float]
    margins: bool
    start: Sweep
    """The runs of the scenario as given."""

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
                over = self._log(name, level(name, self.start, totals[name])) - self._log(name, limit)
                share = PEAK_MARGIN if is_peak(name, self.start) else MEAN_MARGIN
                margin = -math.log1p(-share * self.margins)
                excess += max(over, 0.0)
                charge += MARGIN_WEIGHT * min(max(over + margin, 0.0), margin)
        return Score(0.0, excess, self._log(self.metric, objective) + charge, objective)

    def _log(self, metric: str, value: float) -> float:
        """The logarithm. For a metric that may be negative, its odd counterpart asinh."""
        if _reduction(metric, self.start) in (None, "rms"):
            return math.log(max(value, 1e-300))
        given = abs(self.start.totals(metric))
        return math.asinh(value / NEAR_ZERO / (given[np.isfinite(given)].max(initial=0) or 1))
