"""The report's section on who hears whom."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from followsuit.display import network, style
from followsuit.display.picture import Picture, grid
from followsuit.network.graph import Graph
from followsuit.network.reach import hops
from followsuit.phrases import count
from followsuit.report.section import Part, Section
from followsuit.simulation.system import System

MOST_PHASES = 9


def graph_section(graph: Graph, leaders: int, system: System | None) -> Section:
    """`system` is None for a reopened result whose scenario cannot be built."""
    facts, shown = _facts(graph, leaders), {"": graph}
    if system and system.phases:
        facts = f"The graph switches between {count(len(system.phases), 'phase')}. Taken together: {facts}"
        if 1 < len(system.phases) <= MOST_PHASES:
            shown = {f"Phase {k}: {each.duration:g} s": each.graph for k, each in enumerate(system.phases, 1)}
    if system and system.by_distance:
        facts = f"Each agent hears those that are nearby, so the graph changes. At the start: {facts}"
    zero = {0: "", 1: "Node 0 is the leader. "}.get(leaders, f"Node 0 stands for the {leaders} leaders. ")
    caption = f"{zero}Each edge runs from a sender to an agent that hears it."
    parts: list[Part] = [facts]
    if len(graph.weights):
        parts.append(_picture("graph", caption, graph, shown))
    if system and system.coupling:
        coupled = system.coupling.graph
        parts.append(
            _picture("coupling", "The plants that act on each other physically.", coupled, {"": coupled})
        )
    return Section("Graph", parts)


def _facts(graph: Graph, leaders: int) -> str:
    size = f"{count(graph.agents, 'agent')} and {count(len(graph.weights), 'edge')}."
    if negative := int((graph.weights < 0).sum()):
        size += f" The weight is negative on {count(negative, 'edge')}."
    if not leaders:
        return f"{size} There is no leader."
    who, pinned = "The leader" if leaders == 1 else "A leader", int(np.count_nonzero(graph.pinning))
    farthest = f"the farthest agent is {count(int(hops(graph).max()), 'hop')} away"
    return f"{size} {who} is heard directly by {count(pinned, 'agent')}, and {farthest}."


def _picture(name: str, caption: str, graph: Graph, shown: Mapping[str, Graph]) -> Picture:
    """A diagram of each graph in `shown`, or for a large network the pattern of the whole `graph`."""
    if graph.agents >= network.MOST_NODES:
        depth = hops(graph)[1:]
        distances = [partial(network.distances, depth)] * bool((depth > 0).any())
        return grid(name, caption, [*distances, partial(network.pattern, graph)], 3.4)
    height = style.height(len(shown)) if len(shown) > 1 or graph.agents <= len(style.COLOURS) else 4.6
    place, led = network.positions(graph), bool(graph.pinning.any())
    return grid(
        name, caption, [partial(network.diagram, *each, place, led) for each in shown.items()], height
    )
