"""The sentences with which a run's report opens."""

import numpy as np

from followsuit.display.text import number
from followsuit.phrases import count, listing
from followsuit.report.section import Alert, Conclusion, Part
from followsuit.results import metrics, signals
from followsuit.results.result import Result


def description(result: Result) -> str:
    """The scenario's own words, or else what it holds."""
    own = result.description
    return result.scenario.description or (
        f"This is a run of {count(len(result.states), 'agent')} under {listing(own.laws)}, "
        f"whose errors are measured in {listing(own.outputs)}."
    )


def conclusion(result: Result) -> list[Part]:
    """Whether it settled, its worst errors, and any stop or saturation."""
    good = "settling_time" in result.metrics and not (result.failure or result.alerts)
    sentences = [_settling(result)]
    if len(result.leaders) != 1 and (result.description.graph.weights > 0).all():
        place = "the agents' own mean" if not len(result.leaders) else "places between the leaders"
        sentences.append(f"Errors are measured from {place}.")
    if len(result.time):
        stored = " that was stored" * bool(result.failure)
        sentences.append(f"The largest tracking error{stored} was {_worst(result, 0)}.")
        if not result.failure and (first := signals.window_start(result)):
            window = min(result.description.settings.window, result.time[first])
            sentences.append(f"From {window:.4g} s on, it was {_worst(result, first)}.")
    sentences += _stops_and_limits(result)
    return [Conclusion(" ".join(sentences), good), *map(Alert, result.alerts)]


def _amount(value: float, unit: str) -> str:
    return f"{number(value)} {unit}".strip()


def _settling(result: Result) -> str:
    if result.failure:
        return f"The run broke down. {result.failure.message} Everything below stops there."
    band = f"{result.description.settings.settling_band:g} {result.description.units.position}".strip()
    if (time := metrics.total(result.metrics.get("settling_time"))) is not None:
        return (
            f"The run settled: from {time:.3g} s to its end, every agent stayed within {band} of its target."
        )
    outside = int(
        (abs(result.tracking_errors[..., -1]).max(axis=1) > result.description.settings.settling_band).sum()
    )
    which = f"{outside:,} of {count(len(result.states), 'agent')}" if outside else "an agent"
    return f"The run did not settle: at its end, {which} had an error over {band}."


def _worst(result: Result, first: int) -> str:
    """Among the stored samples from `first` on."""
    errors = abs(result.tracking_errors[..., first:])
    agent, row, sample = np.unravel_index(errors.argmax(), errors.shape)
    amount = _amount(errors[agent, row, sample], result.description.units.position)
    name, time = result.output_labels[row], result.time[first + sample]
    return f"{amount}, in {name} of agent {agent + 1} at {time:.4g} s"


def _stops_and_limits(result: Result) -> list[str]:
    """Said only of what the run can tell: stops if its law has a status, and saturation if it has limits."""
    found = []
    if "status" in result.signals and len(result.time):
        stopped = int((result.signals["status"] > 1).any(axis=(1, 2)).sum())
        found.append(f"{count(stopped, 'agent')} stopped." if stopped else "No agent stopped.")
    if (share := metrics.total(result.metrics.get("saturated_share"))) is not None:
        limited = f"An agent's input was at its limit {100 * share:.2g}% of the time, on average."
        found.append(limited if share else "No input reached its limit.")
    return found
