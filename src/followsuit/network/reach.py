"""Which agents hear the leader, directly or through others. It runs in linear time, without SciPy."""

import numpy as np
from numpy.typing import NDArray

from followsuit.errors import ScenarioError
from followsuit.network.graph import Graph
from followsuit.phrases import name_agents


def hops(graph: Graph, source: int = 0) -> NDArray[np.intp]:
    """The fewest edges from `source` to each node, (1 + agent,), or -1 where there is no path."""
    order = np.argsort(graph.senders)
    listeners = graph.receivers[order].data  # Unlike a list, it makes no object for each edge.
    starts = np.searchsorted(graph.senders[order], np.arange(graph.agents + 2)).tolist()
    distance = [-1] * (graph.agents + 1)
    distance[source] = 0
    queue = [source]
    for node in queue:
        for listener in listeners[starts[node] : starts[node + 1]]:
            if distance[listener] < 0:
                distance[listener] = distance[node] + 1
                queue.append(listener)
    return np.array(distance)


def require_reachable(graph: Graph) -> None:
    """Refuses a graph in which some agent never hears the leader."""
    deaf = hops(graph) < 0
    if not deaf.any():
        return
    agents = np.flatnonzero(deaf).tolist()
    cause = f"{name_agents(agents).capitalize()} never {'hears' if len(agents) == 1 else 'hear'} the leader."
    backward = deaf[graph.senders] & ~deaf[graph.receivers]
    if backward.any():
        sender, receiver = graph.senders[backward][0], graph.receivers[backward][0]
        turned = f"[{receiver}, {sender}] instead of [{sender}, {receiver}]"
        fix = f"Edges run [sender, receiver]; did you mean {turned}, or graph.undirected = true?"
    else:
        fix = f"Add an edge from the leader, such as [0, {agents[0]}], or from an agent that hears it."
    raise ScenarioError("graph", cause, fix)
