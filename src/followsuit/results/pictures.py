"""The figures of one run. Each panel draws one quantity for every agent."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from followsuit.display import style
from followsuit.display.chart import TIME, Axis, Chart, Dots, Line, Mark, Panel, Span
from followsuit.display.picture import Picture, grid
from followsuit.display.traces import MOST_LINES, envelope, positive
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import quote, suggest
from followsuit.plants.plant import Units
from followsuit.results import signals
from followsuit.results.arrays import RunArrays
from followsuit.results.metrics import titled
from followsuit.results.signals import Signal, size

MOST_COMPONENTS = 9
"""A law's signal with more components than this is drawn as its norm."""
SINGLED_OUT = 3
"""How many agents of a large network have lines of their own."""


def drawn_agents(result: RunArrays) -> dict[int, str]:
    """The colour of each agent that has a line: all of a small network, and the worst of a large one."""
    if len(result.states) <= MOST_LINES:
        return {agent: style.colour(agent) for agent in range(len(result.states))}
    worst = signals.worst_agents(result)[:SINGLED_OUT] if len(result.time) else []
    return {agent: style.colour(k) for k, agent in enumerate(worst, 1)}


def _lines(result: RunArrays, agents: dict[int, str], x: Signal | None, y: Signal) -> list[Mark]:
    """`y` against `x` or time: each agent, its target if that is not the leader, and the leaders."""

    time = np.broadcast_to(result.time, y.values.shape)
    across = x.values if x else time
    marks: list[Mark] = [
        Line(across[k], y.values[k], colour, f"agent {k + 1}") for k, colour in agents.items()
    ]
    if y.row is None or (x and x.row is None):
        return marks
    row = x.row if x else None
    leaders = [
        Line(result.time if row is None else rows[row], rows[y.row], style.INK, name, dashed=True)
        for name, rows in list(signals.leaders(result).items())[:MOST_LINES]
    ]
    across_aims, aims = time if row is None else signals.targets(result, row), signals.targets(result, y.row)
    if across_aims is not None and aims is not None:
        for k, colour in agents.items():
            if not np.allclose(
                [across_aims[k], aims[k]], np.array([leaders[0].x, leaders[0].y]), rtol=1e-9, atol=0
            ):
                path, owner = (across_aims[k], aims[k]), f"agent {k + 1}"
                marks.append(Line(*path, colour, "target", width=0.8, dashed=True, group=owner))
    return [*marks, *leaders]


def time_chart(result: RunArrays, signal: Signal, agents: dict[int, str] | None = None) -> Chart:
    many = envelope(result.time, signal.values, "agents") if len(signal.values) > MOST_LINES else []
    lines = _lines(result, agents or drawn_agents(result), None, signal)
    return Chart(signal.name, [*many, *lines], TIME, Axis(signal.unit))


def plane_chart(result: RunArrays, x: Signal, y: Signal) -> Chart:
    """A phase plot, or a path if the two are the coordinates of a place. Dots mark where agents end."""
    agents, plane = drawn_agents(result), signals.plane(result)
    marks = _lines(result, agents, x, y)
    marks += [
        Dots(x.values[k, -1:], y.values[k, -1:], c, size=5, group=f"agent {k + 1}") for k, c in agents.items()
    ]
    if len(x.values) > MOST_LINES:
        marks.insert(0, Dots(x.values[:, -1:], y.values[:, -1:], label="every agent at the end", alpha=0.5))
    across, up = (Axis(titled(signal.name, signal.unit)) for signal in (x, y))
    return Chart("", marks, across, up, equal=plane.spatial and {x.row, y.row} == set(plane.rows))


def panels(result: RunArrays, some: Sequence[Signal]) -> list[Panel]:
    agents = drawn_agents(result)
    return [partial(time_chart, result, signal, agents) for signal in some]


def error_panel(result: RunArrays) -> Chart:
    time, window = result.time, result.description.settings.window
    marks = time_chart(result, Signal("", positive(size(result.tracking_errors)))).marks
    shaded = [Span(window, time[-1])] if len(time) and window < time[-1] else []
    return error_chart(marks, result.description.units, shaded)


def error_chart(marks: Sequence[Mark], units: Units, spans: Sequence[Span] = ()) -> Chart:
    return Chart(titled("Tracking error", units.position), marks, TIME, Axis(log=True), spans)


def error_curve(result: RunArrays) -> Array:
    """The RMS tracking error over all agents and signals, (time,)."""
    errors = result.tracking_errors
    count = errors.shape[0] * errors.shape[1]
    return size(errors.reshape(1, count, errors.shape[2]))[0] / np.sqrt(count)


def components_panel(result: RunArrays, name: str) -> Chart:
    """The components of agent 1's signal that move the most."""
    values = result.signals[name][0]
    moving = values[np.argsort(values.min(axis=1) / 2 - values.max(axis=1) / 2)[:8]]
    marks = [Line(result.time, component, alpha=0.6, width=0.8, group="agent 1") for component in moving]
    return Chart(f"Agent 1: the {len(moving)} of {len(values):,} that move the most", marks)


def law_panels(result: RunArrays, name: str) -> list[Panel]:
    values = result.signals[name]
    if values.shape[1] > MOST_COMPONENTS:
        return [*panels(result, [signals.of_law(result, name)]), partial(components_panel, result, name)]
    return panels(result, [Signal(f"{name} {k + 1}", values[:, k]) for k in range(values.shape[1])])


def edge_panel(result: RunArrays, name: str) -> Chart:
    """What the law keeps on each edge, or its norm if that has several rows."""
    values, edges = result.edge_signals[name], result.edges[:, :2].astype(int).tolist()
    title, values = (name, values[:, 0]) if values.shape[1] == 1 else (f"‖{name}‖", size(values))
    if len(edges) > MOST_LINES:
        return Chart(title, envelope(result.time, values, "edges"))
    lines = enumerate(zip(values, edges, strict=True))
    return Chart(title, [Line(result.time, row, style.colour(k), f"{a} → {b}") for k, (row, (a, b)) in lines])


def tracking(result: RunArrays) -> Picture:
    caption = (
        "The size of each agent's tracking error, over all its outputs. The window of the metrics is shaded."
    )
    if len(result.states) > MOST_LINES:
        caption += (
            f" In every chart, the {SINGLED_OUT} agents with the largest errors there have their own lines."
        )
    return grid("tracking-error", caption, [partial(error_panel, result)])


def chart(result: RunArrays, signal: str, against: str | None = None) -> Chart:
    """The one that `Result.plot` means by these names."""
    if against is not None:
        return plane_chart(result, _find(result, against, "against"), _find(result, signal, "signal"))
    return error_panel(result) if signal == "error" else time_chart(result, _find(result, signal, "signal"))


def _find(result: RunArrays, name: str, key: str) -> Signal:
    if not isinstance(name, str):
        fix = "Call `plot` once for each, with ax= to draw them together, or draw one against= another."
        raise ScenarioError(key, f"It takes one name, and not {quote(name)}.", fix)
    kinds: list[Callable[[], dict[str, Signal]]] = [
        lambda: {each.name: each for each in (*signals.inputs(result), *signals.states(result))},
        lambda: {each.name: each for each in (*signals.errors(result), *signals.local_errors(result))},
        lambda: {each: signals.of_law(result, each) for each in result.signals},
        lambda: {"error": Signal("error", size(result.tracking_errors), result.description.units.position)},
    ]
    known: dict[str, Signal] = {}
    for kind in kinds:  # The later ones take time to compute.
        known |= kind()
        if name in known:
            return known[name]
    raise ScenarioError(key, f"This result has no {name!r}.", suggest(name, list(known)))
