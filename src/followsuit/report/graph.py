"""The report's section on who hears whom."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from followsuit.display import network, style
from followsuit.display.picture import Picture
from followsuit.network.conditions import Phase
from followsuit.network.graph import Graph
from followsuit.network.reach import hops
from followsuit.phrases import count
from followsuit.report.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PHASES = 9


def graph_section(graph: Graph, phases: Sequence[Phase] = ()) -> Section:
    depth = hops(graph)[1:]
    facts = (
        f"{count(graph.agents, 'agent')} and {count(len(graph.weights), 'edge')}. "
        f"The leader is heard directly by {count(int(np.count_nonzero(graph.pinning)), 'agent')}, "
        f"and the farthest agent is {count(int(depth.max()), 'hop')} from it."
    )
    if phases:
        facts = f"The graph switches between {count(len(phases), 'phase')}. Taken together: {facts}"
    if graph.agents < network.MOST_NODES:
        caption = "Node 0 is the leader. Each arrow runs from a sender to an agent that hears it."
        height = 2.6 if graph.agents <= len(style.COLOURS) else 4.2
        picture = Picture("graph", caption, partial(_small, graph), height)
        if 1 < len(phases) <= MOST_PHASES:
            picture = Picture("graph", caption, partial(_phases, graph, phases), style.height(len(phases)))
    else:
        caption = "How far the agents are from the leader, which is node 0, and where the edges lie."
        picture = Picture("graph", caption, partial(_large, graph, depth), 3.4)
    return Section("Graph", [facts, picture])


def _small(graph: Graph, figure: "Figure") -> None:
    style.by_hand(figure)
    network.diagram(figure.add_axes((0, 0, 1, 1)), graph)


def _phases(graph: Graph, phases: Sequence[Phase], figure: "Figure") -> None:
    place = network.positions(graph)
    for k, (ax, phase) in enumerate(zip(style.panels(figure, len(phases)), phases, strict=True)):
        network.diagram(ax, phase.graph, place)
        ax.set_title(f"Phase {k + 1}: {phase.duration:g} s")


def _large(graph: Graph, depth: np.ndarray, figure: "Figure") -> None:
    left, right = style.panels(figure, 2)
    step = -(-depth.max() // 50)
    left.stairs(*np.histogram(depth, np.arange(0.5, depth.max() + step, step)), fill=True, alpha=0.8)
    left.set(title="Agents by distance", xlabel="hops from the leader", ylabel="agents")
    left.locator_params(integer=True, min_n_ticks=1)
    network.pattern(right, graph)
