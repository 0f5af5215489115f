"""The numbers of a sweep's runs, which its figures and report are made from."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from followsuit.display.table import Cell, Table
from followsuit.parameters import Array
from followsuit.phrases import count
from followsuit.plants.plant import LIMITS
from followsuit.results import metrics
from followsuit.results.description import Description
from followsuit.scenario.scenario import Scenario
from followsuit.studies.running.evaluation import Outcome
from followsuit.studies.running.plan import Plan, numbers

SHARES = (0.05, 0.5, 0.95)
NOTHING_RANDOM = (
    "Every seed gave the same run, as nothing in this scenario is random: "
    "for random starts, remove agents.initial and set agents.spread."
)


class Runs:
    """The data of a `Sweep`, whose docstring names them."""

    def __init__(self, plan: Plan, limits: Mapping[str, float]) -> None:
        self.plan, self.limits, self.resumed = plan, dict(limits), 0
        self.units = Description.of(plan.base.system).units
        system = plan.base.system
        limited = ["saturated_share"] * any(LIMITS in group.plant.parameters for group in system.groups)
        names = metrics.ordered(dict.fromkeys([*limited, *(metric.name for metric in system.metrics)]))
        self.metrics: dict[str, Array] = {name: np.full(len(plan), np.inf) for name in names}
        self.metrics["cost"] = np.full((plan.base.system.graph.agents, len(plan)), np.inf)
        self.finished = np.zeros(len(plan), dtype=bool)
        self.failure_time, self.failure_agent = np.full(len(plan), np.inf), np.full(len(plan), -1, np.int32)
        self.curves: dict[int, tuple[Array, Array]] = {}

    def add(self, outcome: Outcome) -> None:
        run = outcome.run
        if outcome.curve:
            self.curves[run] = np.array(outcome.curve[0]), np.array(outcome.curve[1])
        if outcome.failure:
            self.failure_agent[run], self.failure_time[run] = outcome.failure
        else:
            for name, value in outcome.metrics.items():
                self._store(name, run, value)
            for name in self.limits:  # So that a limit on a metric that runs lack is refused at the first.
                metrics.check_metric(name, self.metrics)
        self.finished[run] = True

    def _store(self, name: str, run: int, value: float | list[float]) -> None:
        if name not in self.metrics:
            self.metrics[name] = np.full((*np.shape(value), len(self)), np.inf)
        if isinstance(value, list):  # one per agent; where their number varies, those not there have zero
            if (missing := len(value) - len(self.metrics[name])) > 0:
                self.metrics[name] = np.pad(self.metrics[name], [(0, missing), (0, 0)])
            value = value + [0.0] * -missing
        self.metrics[name][..., run] = value

    def __len__(self) -> int:
        return len(self.finished)

    @property
    def diverged(self) -> NDArray[np.bool_]:
        """Whether each run blew up."""
        return self.failure_agent >= 0

    @property
    def failed(self) -> NDArray[np.bool_]:
        """Whether each run diverged, or exceeded one of the limits."""
        return np.any(
            [self.diverged, *(self.totals(name) > most for name, most in self.limits.items())], axis=0
        )

    @property
    def failure_rate(self) -> float:
        """The share of the runs that failed."""
        return float(self.failed.mean())

    def failure_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The exact (Clopper-Pearson) interval of the failure rate, for independent runs."""
        from scipy.special import betaincinv

        failures, tail = int(self.failed.sum()), (1 - confidence) / 2
        others = len(self) - failures
        low = betaincinv(failures, others + 1, tail) if failures else 0.0
        return float(low), float(betaincinv(failures + 1, others, 1 - tail) if others else 1.0)

    def totals(self, metric: str) -> Array:
        """One number for each run: the metric, or its sum over the agents."""
        metrics.check_metric(metric, self.metrics)
        return np.atleast_2d(self.metrics[metric]).sum(axis=0)

    def quantiles(self, metric: str = "rms_error", shares: Sequence[float] = SHARES) -> Array:
        """The quantiles of a metric over all runs. Those that diverged count as the worst."""
        # Each is a run's value or midway between two. NumPy's interpolation would turn inf into NaN.
        ranked, places = np.sort(self.totals(metric)), np.round(np.multiply(shares, len(self)), 6)
        below, above = np.clip([np.ceil(places) - 1, np.floor(places)], 0, len(self) - 1).astype(int)
        return (ranked[below] + ranked[above]) / 2

    def scenario(self, run: int) -> Scenario:
        """The scenario of one run. `simulate` replays it bit for bit."""
        return self.plan.scenario(range(len(self))[run])

    def worst_run(self, metric: str = "rms_error") -> int:
        """The run that diverged soonest, or else the largest `metric`, with failed runs first."""
        return int(np.lexsort((-self.totals(metric), ~self.failed, self.failure_time))[0])

    def worst(self, metric: str = "rms_error") -> Scenario:
        """The scenario that replays `worst_run`."""
        return self.scenario(self.worst_run(metric))

    @cached_property
    def values(self) -> dict[str, np.ndarray]:
        """Each varied key, the seed included: (run,), or (..., run) for a key with several numbers."""
        columns: dict[str, np.ndarray] = {key: np.empty(len(self), object) for key in self.plan.changes(0)}
        for run in range(len(self)):
            for key, value in self.plan.changes(run).items():
                columns[key][run] = value
        for key, column in columns.items():
            if numbers(listed := column.tolist()) is not None:
                columns[key] = np.moveaxis(np.array(listed), 0, -1)
        return columns

    @property
    def identical(self) -> bool:
        """Whether there are repeats and all came out alike, as they do when nothing is random."""
        outcomes = np.stack([self.totals("cost"), self.totals("rms_error"), self.failure_time])
        repeats = outcomes.reshape(3, self.plan.repeats, -1)
        return self.plan.repeats > 1 and bool((repeats == repeats[:, :1]).all())

    def summary(self) -> Table:
        """Quantiles of each metric."""
        rows: list[list[Cell]] = [
            [name, *self.quantiles(name, (0, *SHARES, 1)), metrics.unit(name, self.units)]
            for name in metrics.ordered(self.metrics)
        ]
        endless = any(np.isinf(values).any() for values in self.metrics.values())
        caption = "inf marks a run that diverged, or that never settled." if endless else ""
        return Table(["Metric", "Least", "5%", "Median", "95%", "Most", "Unit"], rows, caption)

    def verdict(self) -> str:
        """The failures, in a sentence."""
        low, high = self.failure_interval()
        over = "".join(f", or had {name} over {most:g}" for name, most in self.limits.items())
        text = f"{self.failed.sum():,} of {count(len(self), 'run')} diverged{over}"
        if self.plan.learned_once:
            text = f"With one policy, learned for the scenario as given, {text}"
        if self.identical:
            return f"{text}. {NOTHING_RANDOM}"
        if self.plan.points > 1 or len(self) == 1:  # a grid is no random sample
            return f"{text}."
        return f"{text}: a failure rate of {self.failure_rate:.2%} (95% interval {low:.2%} to {high:.2%})."

    def varied(self) -> dict[str, np.ndarray]:
        """`values`, with each number of a list under a name of its own, such as `plant.masses[0]`."""
        return {
            key + "".join(f"[{k}]" for k in index): values[index]
            for key, values in self.values.items()
            for index in np.ndindex(values.shape[:-1])
        }
