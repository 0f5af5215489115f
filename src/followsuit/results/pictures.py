"""The figures of one run. Each panel draws one quantity for every agent."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from followsuit.display import style
from followsuit.display.chart import TIME, Axis, Chart, Line, Mark, Panel, Span
from followsuit.display.picture import Picture, grid
from followsuit.display.traces import MOST_LINES, positive, traces
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import quote, suggest
from followsuit.plants.plant import Units
from followsuit.results.metrics import titled

if TYPE_CHECKING:
    from followsuit.results.result import Result

MOST_COMPONENTS = 9
"""A law's signal with more components than this is drawn as its norm."""


def size(values: Array) -> Array:
    """The Euclidean norm over the signals, (agent, time), even of numbers whose squares overflow."""
    with np.errstate(over="ignore"):
        norm = np.sqrt(np.einsum("ast,ast->at", values, values))
    return norm if np.isfinite(norm).all() else np.minimum(np.hypot.reduce(values, axis=1, initial=0), 1e300)


def error_panel(result: "Result") -> Chart:
    sizes = positive(size(result.tracking_errors))
    time, window = result.time, result.description.settings.window
    marks = traces(time, sizes)
    if len(sizes) > MOST_LINES:
        worst = worst_agents(result)[0]
        marks.append(Line(time, sizes[worst], style.ALERT, f"agent {worst + 1}, the worst", width=0.8))
    shaded = [Span(window, time[-1])] if len(time) and window < time[-1] else []
    return error_chart(marks, result.description.units, shaded)


def error_chart(marks: Sequence[Mark], units: Units, spans: Sequence[Span] = ()) -> Chart:
    return Chart(titled("Tracking error", units.position), marks, TIME, Axis(log=True), spans)


def error_curve(result: "Result") -> Array:
    """The RMS tracking error over all agents and signals, (time,)."""
    errors = result.tracking_errors
    count = errors.shape[0] * errors.shape[1]
    return size(errors.reshape(1, count, errors.shape[2]))[0] / np.sqrt(count)


def late_errors(result: "Result") -> Array:
    """Each agent's RMS tracking error over the stored samples in the window, or at the last if none is."""
    first = min(int(np.searchsorted(result.time, result.description.settings.window)), len(result.time) - 1)
    late = result.tracking_errors[:, :, first:].reshape(len(result.states), -1, 1)
    return size(late)[:, 0] / np.sqrt(late.shape[1])


def worst_agents(result: "Result") -> list[int]:
    """Counted from zero, the largest late error first."""
    return np.argsort(-late_errors(result), kind="stable").tolist()


def _panel(result: "Result", title: str, values: Array, leader: Array | None = None) -> Chart:
    marks = traces(result.time[-values.shape[1] :], values)
    if leader is not None:
        marks.append(Line(result.time, leader, style.INK, "leader", dashed=True))
    return Chart(title, marks)


def state_panels(result: "Result") -> list[Panel]:
    return list(_state_panels(result).values())


def _state_panels(result: "Result") -> dict[str, Panel]:
    """The outputs, and then the other states. The leader is drawn with those that it shares."""
    values = dict(zip(result.output_labels, result.outputs.swapaxes(0, 1), strict=True))
    values |= {name: result.states[:, k] for k, name in enumerate(result.state_labels) if name not in values}
    leader = dict(zip(result.error_labels, result.leader, strict=True))
    return {name: partial(_panel, result, name, rows, leader.get(name)) for name, rows in values.items()}


def panels(result: "Result", names: Sequence[str], values: Array) -> list[Panel]:
    """A panel for each signal of `values`, which is (agent, signal, time) and may be the run's last part."""
    return [partial(_panel, result, name, values[:, k]) for k, name in enumerate(names)]


def local_error_panels(result: "Result") -> list[Panel]:
    return panels(result, [f"e_{name}" for name in result.error_labels], result.local_errors)


def signal_panel(result: "Result", name: str) -> Chart:
    """A law's signal in one panel: itself if it is one number, else its norm."""
    values = result.signals[name]
    if values.shape[1] == 1:
        return _panel(result, name, values[:, 0])
    return _panel(result, f"‖{name}‖", size(values))


def components_panel(result: "Result", name: str) -> Chart:
    """The components of agent 1's signal that move the most."""
    values = result.signals[name][0]
    moving = values[np.argsort(values.min(axis=1) / 2 - values.max(axis=1) / 2)[:16]]
    marks = [Line(result.time, component, alpha=0.6, width=0.8) for component in moving]
    return Chart(f"Agent 1: the {len(moving)} of {len(values):,} that move the most", marks)


def signal_panels(result: "Result", name: str) -> list[Panel]:
    values = result.signals[name]
    if values.shape[1] > MOST_COMPONENTS:
        return [partial(panel, result, name) for panel in (signal_panel, components_panel)]
    return panels(result, [f"{name} {k + 1}" for k in range(values.shape[1])], values)


def tracking(result: "Result") -> Picture:
    caption = "The size of each agent's tracking error. The window of the metrics is shaded."
    return grid("tracking-error", caption, [partial(error_panel, result)])


def chart(result: "Result", signal: str) -> Chart:
    """The one that `Result.plot` means by `signal`."""
    choices: dict[str, Panel] = {name: partial(signal_panel, result, name) for name in result.signals}
    for k, name in enumerate(result.error_labels):
        choices[f"e_{name}"] = partial(lambda k: local_error_panels(result)[k](), k)
    choices |= zip(result.input_labels, panels(result, result.input_labels, result.inputs), strict=True)
    choices |= _state_panels(result)
    choices["error"] = partial(error_panel, result)
    if not isinstance(signal, str):
        fix = "Call `plot` once for each, and pass ax= to draw them together."
        raise ScenarioError("signal", f"It takes one name, and not {quote(signal)}.", fix)
    if signal not in choices:
        raise ScenarioError("signal", f"This result has no {signal!r}.", suggest(signal, list(choices)))
    return choices[signal]()
