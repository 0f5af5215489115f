"""The report's section on who hears whom."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from followsuit.display import network, style
from followsuit.display.picture import grid
from followsuit.network.conditions import Phase
from followsuit.network.graph import Graph
from followsuit.network.reach import hops
from followsuit.phrases import count
from followsuit.report.section import Section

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
    if graph.agents >= network.MOST_NODES:
        caption = "How far the agents are from the leader, which is node 0, and where the edges lie."
        panels = [partial(network.distances, depth), partial(network.pattern, graph)]
        return Section("Graph", [facts, grid("graph", caption, panels, 3.4)])

    shown, height = {"": graph}, 3.0 if graph.agents <= len(style.COLOURS) else 4.6
    if 1 < len(phases) <= MOST_PHASES:
        shown = {f"Phase {k + 1}: {phase.duration:g} s": phase.graph for k, phase in enumerate(phases)}
        height = style.height(len(phases))
    place = network.positions(graph)
    panels = [partial(network.diagram, title, each, place) for title, each in shown.items()]
    caption = "Node 0 is the leader. Each arrow runs from a sender to an agent that hears it."
    return Section("Graph", [facts, grid("graph", caption, panels, height)])
