"""The figures of one run. Each panel draws one quantity for every agent."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from followsuit.display import style
from followsuit.display.picture import Picture
from followsuit.display.traces import MOST_LINES, line, positive, time_axis, traces
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import suggest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from followsuit.results.result import Result

Panel: TypeAlias = Callable[["Axes"], None]
MOST_PANELS = 18
MOST_COMPONENTS = 9
"""A law's signal with more components than this is drawn as its norm."""


def size(values: Array) -> Array:
    """The Euclidean norm over the signals, (agent, time), even of numbers whose squares overflow."""
    with np.errstate(over="ignore"):
        norm = np.sqrt(np.einsum("ast,ast->at", values, values))
    return norm if np.isfinite(norm).all() else np.minimum(np.hypot.reduce(values, axis=1, initial=0), 1e300)


def error_panel(result: "Result", ax: "Axes") -> None:
    sizes = positive(size(result.tracking_errors))
    traces(ax, result.time, sizes)
    if len(sizes) > MOST_LINES:
        worst = worst_agents(result)[0]
        line(
            ax,
            result.time,
            sizes[worst],
            color=style.ALERT,
            linewidth=0.8,
            label=f"agent {worst + 1}, the worst",
        )
    if len(result.time) and result.layout.settings.window < result.time[-1]:
        ax.axvspan(result.layout.settings.window, result.time[-1], color="#eef1f5", zorder=0, linewidth=0)
    error_axes(ax, result.layout.angular)


def error_axes(ax: "Axes", angular: bool) -> None:
    time_axis(ax)
    style.logarithmic(ax)
    ax.set_title("Tracking error" + " (rad)" * angular)


def error_curve(result: "Result") -> Array:
    """The RMS tracking error over all agents and signals, (time,)."""
    errors = result.tracking_errors
    count = errors.shape[0] * errors.shape[1]
    return size(errors.reshape(1, count, errors.shape[2]))[0] / np.sqrt(count)


def late_errors(result: "Result") -> Array:
    """Each agent's RMS tracking error over the stored samples in the window, or at the last if none is."""
    first = min(int(np.searchsorted(result.time, result.layout.settings.window)), len(result.time) - 1)
    late = result.tracking_errors[:, :, first:].reshape(len(result.states), -1, 1)
    return size(late)[:, 0] / np.sqrt(late.shape[1])


def worst_agents(result: "Result") -> list[int]:
    """Counted from zero, the largest late error first."""
    return np.argsort(-late_errors(result), kind="stable").tolist()


def _panel(result: "Result", title: str, values: Array, leader: Array | None, ax: "Axes") -> None:
    traces(ax, result.time[-values.shape[1] :], values)
    if leader is not None:
        line(ax, result.time, leader, color=style.INK, linestyle=(0, (3, 2)), label="leader")
    ax.set_title(style.literal(title, 36))


def state_panels(result: "Result") -> dict[str, Panel]:
    return {
        name: partial(_panel, result, name, result.states[:, k], result.leader[k])
        for k, name in enumerate(result.state_labels)
    }


def panels(result: "Result", names: Sequence[str], values: Array) -> dict[str, Panel]:
    """A panel for each signal of `values`, which is (agent, signal, time) and may be the run's last part."""
    return {name: partial(_panel, result, name, values[:, k], None) for k, name in enumerate(names)}


def local_error_panels(result: "Result") -> dict[str, Panel]:
    return panels(result, [f"e_{name}" for name in result.state_labels], result.local_errors)


def signal_panel(result: "Result", name: str, ax: "Axes") -> None:
    """A law's signal in one panel: itself if it is one number, else its norm."""
    values = result.signals[name]
    title, drawn = (name, values[:, 0]) if values.shape[1] == 1 else (f"‖{name}‖", size(values))
    _panel(result, title, drawn, None, ax)


def components_panel(result: "Result", name: str, ax: "Axes") -> None:
    """The components of agent 1's signal that move the most."""
    values = result.signals[name][0]
    for component in values[np.argsort(-np.ptp(values, axis=1))[:16]]:
        line(ax, result.time, component, color=style.colour(0), alpha=0.6, linewidth=0.8)
    time_axis(ax)
    ax.set_title(f"Agent 1: the {min(16, len(values))} of {len(values):,} that move the most")


def signal_panels(result: "Result", name: str) -> dict[str, Panel]:
    values = result.signals[name]
    if values.shape[1] > MOST_COMPONENTS:
        return {draw.__name__: partial(draw, result, name) for draw in (signal_panel, components_panel)}
    return panels(result, [f"{name} {k + 1}" for k in range(values.shape[1])], values)


def grid(name: str, caption: str, drawn: Mapping[str, Panel]) -> Picture:
    """Panels side by side, under the legend of the first."""
    shown = list(drawn.values())[:MOST_PANELS]
    if len(shown) < len(drawn):
        caption += f" These are the first {len(shown)} of {len(drawn)}."

    def draw(figure: "Figure") -> None:
        axes = style.panels(figure, len(shown))
        for ax, panel in zip(axes, shown, strict=True):
            panel(ax)
        style.legend(figure, axes[0])

    return Picture(name, caption, draw, style.height(len(shown)))


def tracking(result: "Result") -> Picture:
    caption = "The size of each agent's tracking error. The window of the metrics is shaded."
    return grid("tracking-error", caption, {"error": partial(error_panel, result)})


def plot(result: "Result", signal: str, ax: "Axes | None") -> "Axes":
    choices: dict[str, Panel] = {
        **{name: partial(signal_panel, result, name) for name in result.signals},
        **local_error_panels(result),
        **panels(result, result.input_labels, result.inputs),
        **state_panels(result),
        "error": partial(error_panel, result),
    }
    if signal not in choices:
        raise ScenarioError("signal", f"This result has no {signal!r}.", suggest(signal, list(choices)))
    with style.axes(ax) as ax:
        choices[signal](ax)
    return ax
