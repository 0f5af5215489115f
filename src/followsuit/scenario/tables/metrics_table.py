"""The `[metrics]` table."""

from typing import Any, Literal, cast

from pydantic import Field, RootModel

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.phrases import quote
from followsuit.scenario.expressions import NAME, names_in, parse
from followsuit.scenario.validation import one_of, validate
from followsuit.simulation.own_metrics import BUILT_IN, REDUCTIONS, Metric, Reduction


class MetricTable(Options):
    """One of rms, mean, max, min and integral, with an expression that each agent gives at every tick."""

    rms: str | None = None
    mean: str | None = None
    max: str | None = None
    min: str | None = None
    integral: str | None = None
    over: Literal["window", "run"] | None = Field(
        None, description="Default: the window for rms and mean, and the whole run for the others."
    )

    def build(self, name: str) -> Metric:
        reduction = cast(Reduction, one_of(self, f"metrics.{name}", *REDUCTIONS))
        text = getattr(self, reduction)
        names = names_in(text)
        windowed = reduction in ("rms", "mean") if self.over is None else self.over == "window"
        return Metric(
            name, reduction, windowed, text, names, parse(text, names, f"metrics.{name}.{reduction}")
        )


MetricsTable = RootModel[dict[str, MetricTable]]


def read_metrics(table: dict[str, Any]) -> dict[str, MetricTable]:
    if len(table) > limits.METRICS:
        raise ScenarioError("metrics", f"There are {len(table):,}.", f"Use at most {limits.METRICS}.")
    for name, entry in table.items():
        key = f"metrics.{name}"
        if not NAME.fullmatch(name):
            fix = "Use letters, digits and underscores, starting with a letter."
            raise ScenarioError("metrics", f"{quote(name)} cannot name a metric.", fix)
        if name in BUILT_IN:
            raise ScenarioError(key, "followsuit has a metric or a column of that name.", "Choose another.")
        if not isinstance(entry, dict):
            fix = f'Write it like {name} = {{ rms = "u" }}, or with mean, max, min or integral.'
            raise ScenarioError(key, f"{quote(entry)} does not say how to sum it up.", fix)
    return {name: validate(MetricTable, entry, f"metrics.{name}", {}) for name, entry in table.items()}
