"""The metrics that a scenario defines for itself."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from casadi import SX

from followsuit.errors import ScenarioError
from followsuit.phrases import quote, suggest
from followsuit.plants.plant import Expression

Reduction: TypeAlias = Literal["rms", "mean", "max", "min", "integral"]
REDUCTIONS = get_args(Reduction)
BUILT_IN = (
    *("rms_error", "sync_error", "settling_time", "peak_error", "peak_input", "input_variation"),
    *("saturated_share", "cost", "messages", "clearance", "tool_drift", "missed_deadlines"),
    *("squeeze", "object_error"),
    *("run", "seed", "failed", "diverged", "failure_agent", "failure_time"),
)
"""Names that a user's metric cannot take: the metrics here, and the other columns of a study's table."""


@dataclass(frozen=True, eq=False)
class Metric:
    """An expression that each agent gives at every tick, and how it is summed up over agents and time."""

    name: str
    reduction: Reduction
    windowed: bool
    """Whether only the window of the metrics counts, rather than the whole run."""
    text: str
    names: tuple[str, ...]
    value: Expression


def components(signals: Mapping[str, SX]) -> dict[str, SX]:
    """A law's signals by the names of their columns in a result's table. One number needs no `_1`."""
    named = {f"{name}_{k + 1}": value[k] for name, value in signals.items() for k in range(value.numel())}
    return named | {name: value for name, value in signals.items() if value.is_scalar()}


def require_known(metrics: Sequence[Metric], known: Sequence[Sequence[str]]) -> None:
    """Each metric needs some group of agents, of which `known` has the names, that has all that it uses."""
    for metric in metrics:
        if any(set(metric.names) <= set(names) for names in known):
            continue
        key, every = f"metrics.{metric.name}", dict.fromkeys(name for names in known for name in names)
        unknown = next((name for name in metric.names if name not in every), None)
        if unknown is None:
            cause = f"No agent has all the signals in {quote(metric.text)}."
            raise ScenarioError(key, cause, "Make one metric for each kind of agent.")
        if f"{unknown}_2" in every:
            fix = f"It has several numbers: write {unknown}_1, {unknown}_2 and so on."
        else:
            shown = [name for name in every if not re.fullmatch(r"_.*|.*_([3-9]|\d\d+)", name)]
            fix = suggest(unknown, shown)
        raise ScenarioError(key, f"The name {quote(unknown)} is unknown in {quote(metric.text)}.", fix)
