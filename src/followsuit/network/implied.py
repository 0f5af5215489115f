"""Where the agents agree when there are several leaders, none, or negative weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.network.graph import Graph, wrapped
from followsuit.parameters import Array
from followsuit.phrases import name_agents


@dataclass(frozen=True, eq=False)
class Implied:
    """Every local error is zero where each agent is at its offset plus `shares` times the leaders.

    With no leader, the one point that fits the agents best takes that place: usually their mean.
    """

    shares: Array
    """(agent, leader)"""
    leaderless: bool = False

    @property
    def fit(self) -> Array:
        """(agent,): the weights of that point."""
        return self.shares[:, 0] / (np.square(self.shares).sum() or 1)

    def mean(self, gaps: Array, angles: Sequence[int]) -> Array:
        """The point (signal, time) that fits the agents' `gaps` (agent, signal, time) from their offsets."""
        point = np.tensordot(self.fit, gaps, 1)
        for row in angles:
            turned = self.shares * gaps[:, row]
            rough = np.arctan2(np.sin(turned).sum(axis=0), np.cos(turned).sum(axis=0))
            rest = wrapped((gaps[:, row] - self.shares * rough)[:, None], [0])[:, 0]
            point[row] = np.unwrap(rough + self.fit @ rest)
        return point

    def points(self, leaders: Array) -> Array:
        """(agent, ...), from (leader, ...)."""
        return np.tensordot(self.shares, leaders, 1)


def implied(graph: Graph, physical: Graph | None = None) -> Implied | None:
    """None for the usual graph, in which every share is 1.

    With no leader, some agent must reach all, through the graph or through `physical` edges.
    """
    if graph.pinning.any():
        return Implied(_solve(graph, graph.leader_gains)) if graph.unusual else None
    root = _root(graph, physical) if len(graph.weights) or physical else 0
    if not graph.signed:
        return Implied(np.ones((graph.agents, 1)), leaderless=True)
    # The root stands in for a leader. The answer holds only if the root's own error is zero there too.
    _root(graph, None)
    heard = graph.receivers != root + 1
    led = Graph(graph.senders[heard], graph.receivers[heard], graph.weights[heard], graph.agents)
    led = led.pin(np.arange(graph.agents) == root)
    shares = _solve(led, led.leader_gains)
    balanced = abs((graph.pinned_laplacian() @ shares)[root, 0]) <= 1e-8 * graph.degree[root]
    return Implied(shares * balanced, leaderless=True)


def _root(graph: Graph, physical: Graph | None) -> int:
    """An agent, counted from zero, that reaches all."""
    from scipy.sparse import coo_array, csgraph

    graphs = [graph, physical] if physical else [graph]
    senders, receivers = np.concatenate([[each.senders, each.receivers] for each in graphs], axis=1) - 1
    edges = coo_array((np.ones(len(senders), bool), (senders, receivers)), shape=(graph.agents,) * 2)
    count, labels = csgraph.connected_components(edges, connection="strong")
    sources = np.setdiff1d(np.arange(count), labels[receivers][labels[senders] != labels[receivers]])
    first, *others = (int(np.argmax(labels == source)) for source in sources[:2])
    if others:
        pair = name_agents(sorted([first + 1, others[0] + 1]))
        cause = f"There is no leader, and no agent reaches both {pair}, so they cannot agree."
        raise ScenarioError("graph", cause, "Add an edge between them, or add [leader] and pin some agents.")
    return first


def _solve(graph: Graph, gains: Array) -> Array:
    """(L + B)⁻¹ gains."""
    from scipy.sparse import diags_array, linalg

    from followsuit.network.analysis import is_narrow

    matrix = graph.pinned_laplacian()
    if is_narrow(abs(matrix)):
        return linalg.splu(matrix.tocsc()).solve(gains)
    jacobi = diags_array(1 / graph.degree)
    found = [linalg.lgmres(matrix, column, rtol=1e-12, M=jacobi) for column in gains.T]
    if any(failed for _, failed in found):
        cause = "The point that it implies for each agent could not be found."
        raise ScenarioError("graph", cause, "Pin more agents, or bring the weights closer together.")
    return np.column_stack([column for column, _ in found])
