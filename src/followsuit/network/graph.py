"""A weighted directed graph. Node 0 is the leader and the agents are 1 to N."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Array, Indices
from followsuit.phrases import count, quote

if TYPE_CHECKING:
    from scipy.sparse import csr_array

EDGE_FORM = "An edge is [sender, receiver] or [sender, receiver, weight]."


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Graph:
    """Who hears whom. Node 0 is the leader, and the agents are 1 to N.

    Edge k carries the state of node `senders[k]` to agent `receivers[k]`, with the weight `weights[k]`.

    The weight of an edge from 0 is the pinning gain b_i. `agents` defaults to the largest node. An agent
    that hears a node with a negative weight seeks the opposite of that node's value.
    """

    agents: int
    senders: Indices
    receivers: Indices
    weights: Array
    mix: Array | None = None
    """With several leaders: each one's share (agent, leader) in what an agent hears from node 0."""

    def __init__(
        self, senders: ArrayLike, receivers: ArrayLike, weights: ArrayLike = 1.0, agents: int | None = None
    ) -> None:
        edges = np.array(np.broadcast_arrays(senders, receivers, weights), dtype=float).reshape(3, -1)
        _check(edges, agents)
        nodes = edges[:2].astype(np.intp)
        nodes.flags.writeable = edges.flags.writeable = False
        agents = int(nodes.max(initial=0)) if agents is None else agents
        vars(self).update(agents=agents, senders=nodes[0], receivers=nodes[1], weights=edges[2])

    @classmethod
    def from_edges(cls, edges: Iterable[Sequence[float]], agents: int | None = None) -> Self:
        """From rows [sender, receiver] or [sender, receiver, weight]."""
        rows = [(*edge, 1.0) if len(edge) == 2 else edge for edge in edges]
        for row in rows:
            if len(row) != 3:
                raise ScenarioError("graph", f"{quote(list(row))} is not an edge.", EDGE_FORM)
        senders, receivers, weights = np.array(rows, dtype=float).reshape(-1, 3).T
        return cls(senders, receivers, weights, agents)

    @classmethod
    def from_adjacency(cls, adjacency: Any, pinning: ArrayLike | None = None) -> Self:
        """From a dense or sparse matrix whose entry (i, j) is a_ij, the weight with which i hears j.

        With `pinning`, the gains b_i, the matrix covers the agents. Without, row and column 0 are the leader.
        """
        matrix = adjacency.tocsr() if hasattr(adjacency, "tocsr") else np.asarray(adjacency, dtype=float)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ScenarioError("graph", f"The adjacency has shape {matrix.shape}.", "Make it square.")
        size = matrix.shape[0]
        rows, columns = matrix.nonzero()
        weights = np.asarray(matrix[rows, columns]).ravel() if len(rows) else 1.0
        if pinning is None:
            return cls(columns, rows, weights, size - 1)
        return cls(columns + 1, rows + 1, weights, size).pin(pinning)

    @classmethod
    def from_networkx(cls, graph: Any) -> Self:
        """From a networkx graph on the nodes 0 to N. An edge u -> v means that v hears u.

        An undirected edge runs both ways, except that the leader hears nobody.
        """
        for node in graph:
            if not isinstance(node, int | np.integer):
                fix = "Number the leader 0 and the agents from 1, for instance with networkx.relabel_nodes."
                raise ScenarioError("graph", f"The node {quote(node)} is not a whole number.", fix)
        edges = graph.to_directed(as_view=True).edges(data="weight", default=1.0)
        heard = (edge for edge in edges if graph.is_directed() or edge[1] != 0)
        return cls.from_edges(heard, int(max(graph, default=0)))

    def pin(self, gains: ArrayLike) -> Self:
        """This graph with an edge from the leader for each gain b_i that is not zero.

        For several leaders, give each agent a row with its gain for each.
        """
        gains = np.asarray(gains, dtype=float)
        if gains.shape[:1] != (self.agents,) or gains.ndim > 2:
            cause = f"There are {count(len(np.atleast_1d(gains)), 'pinning gain')} for "
            fix = "Give one per agent, with 0 for those that are not pinned."
            raise ScenarioError("graph", f"{cause}{count(self.agents, 'agent')}.", fix)
        several = gains.size > self.agents
        if several and self.pinning.any():
            cause = "It has edges from node 0, which do not say which leader is meant."
            raise ScenarioError("graph", cause, "Remove them, and give all the gains in `pinning`.")
        with np.errstate(over="ignore"):  # An infinite weight is refused below.
            totals = np.abs(gains).sum(axis=1) if several else gains.ravel()
        pinned = np.flatnonzero(totals)
        graph = type(self)(
            np.concatenate([0 * pinned, self.senders]),
            np.concatenate([pinned + 1, self.receivers]),
            np.concatenate([totals[pinned], self.weights]),
            self.agents,
        )
        vars(graph)["mix"] = gains / np.where(totals, totals, 1)[:, None] if several else None
        return graph

    @property
    def leader_gains(self) -> Array:
        """(agent, leader)"""
        return self.pinning[:, None] * (1 if self.mix is None else self.mix)

    @cached_property
    def signed(self) -> bool:
        return bool((self.weights < 0).any())

    @property
    def unusual(self) -> str | None:
        """How it differs from a graph in which all agents seek one leader, as a clause."""
        if self.mix is not None:
            return "there are several leaders"
        if not self.pinning.any():
            return "there is no leader"
        return "some weights are negative" if self.signed else None

    def edges(self) -> list[list[float]]:
        """Rows [sender, receiver, weight], as in a scenario file."""
        columns = self.senders.tolist(), self.receivers.tolist(), self.weights.tolist()
        return [list(edge) for edge in zip(*columns, strict=True)]

    def among(self, pairs: Sequence[Sequence[int]] | None) -> NDArray[np.bool_]:
        """Which edges are among the pairs [sender, receiver]. None stands for all."""
        found = np.full(len(self.weights), pairs is None)
        if pairs:
            (keys, order), wanted = self._sorted_pairs, np.array(pairs) @ [self.agents + 1, 1]
            places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            found[order[places[keys[places] == wanted]]] = True
        return found

    @cached_property
    def _sorted_pairs(self) -> tuple[Indices, Indices]:
        keys = self.senders * (self.agents + 1) + self.receivers
        order = keys.argsort()
        return keys[order], order

    @cached_property
    def pinning(self) -> Array:
        """b_i, (agent,)."""
        return self._gather(self.weights * (self.senders == 0))

    @cached_property
    def degree(self) -> Array:
        """l_ii + b_i, (agent,): the total size of the weights with which each agent hears."""
        return self._gather(np.abs(self.weights))

    def laplacian(self) -> "csr_array":
        """L, sparse: l_ij = -a_ij, and l_ii = Σ_j |a_ij|."""
        return self._minus_adjacency(self._gather(np.abs(self.weights) * (self.senders > 0)))

    def pinned_laplacian(self) -> "csr_array":
        """L + B, sparse."""
        return self._minus_adjacency(self.degree)

    def local_errors(
        self,
        states: ArrayLike,
        leader: ArrayLike,
        offsets: ArrayLike | None = None,
        angles: Sequence[int] = (),
    ) -> Array:
        """e_i = Σ_j a_ij (x_i - x_j) + b_i (x_i - x_0), with each agent's offset taken off first.

        `states` is (agent, signal, ...) and `leader` (signal, ...), or (leader, signal, ...) for several.
        `offsets` may omit the trailing axes. In the rows `angles`, each difference wraps at ±π.
        """
        gaps, leader = np.array(states, dtype=float), np.asarray(leader, dtype=float)
        if offsets is not None:
            offsets = np.asarray(offsets, dtype=float)
            gaps -= offsets.reshape(offsets.shape + (1,) * (gaps.ndim - offsets.ndim))
        errors = np.zeros(gaps.shape)
        # In slices, so that the memory needed does not grow with edges × samples.
        for edges in np.array_split(
            np.arange(len(self.weights)), 1 + len(self.weights) * gaps[0].size // 2**20
        ):
            senders, receivers, weights = (
                self.senders[edges] - 1,
                self.receivers[edges] - 1,
                self.weights[edges],
            )
            heard, led = gaps[senders], senders < 0
            heard[led] = leader if self.mix is None else np.tensordot(self.mix[receivers[led]], leader, 1)
            differences = wrapped(gaps[receivers] - (heard.T * np.sign(weights)).T, angles)
            np.add.at(errors, receivers, (differences.T * np.abs(weights)).T)
        return errors

    def _gather(self, values: Array) -> Array:
        totals = np.bincount(self.receivers, values, self.agents + 1)[1:].astype(float)
        totals.flags.writeable = False
        return totals

    def _minus_adjacency(self, diagonal: Array) -> "csr_array":
        from scipy import sparse

        between = self.senders > 0
        places = self.receivers[between] - 1, self.senders[between] - 1
        adjacency = sparse.csr_array((self.weights[between], places), shape=(self.agents, self.agents))
        return sparse.csr_array(sparse.diags_array(diagonal) - adjacency)

    def __repr__(self) -> str:
        return f"Graph({count(self.agents, 'agent')}, {count(len(self.weights), 'edge')})"


def wrapped(values: Array, angles: Sequence[int]) -> Array:
    """Brings the signals `angles` of (agent, signal, ...) to between -π and π, in place."""
    for row in angles:
        values[:, row] -= math.tau * np.floor(values[:, row] / math.tau + 0.5)
    return values


def check_size(agents: int, edges: float) -> None:
    """Refuses a graph that is over the limits."""
    for noun, number, most in (("agents", agents, limits.AGENTS), ("edges", edges, limits.EDGES)):
        if number > most:
            raise ScenarioError("graph", f"It has {number:,.0f} {noun}.", f"Use at most {most:,}.")


def _check(edges: Array, agents: int | None) -> None:
    """Refuses the first edge that breaks a rule. `edges` has the rows sender, receiver and weight."""
    senders, receivers, weights = edges
    nodes, last = edges[:2], limits.AGENTS if agents is None else agents
    check_size(last, len(weights))

    def refuse(bad: NDArray[np.bool_], cause: str, fix: str) -> None:
        if bad.any():
            sender, receiver, weight = (f"{value:.12g}" for value in edges[:, bad.argmax()])
            cause = f"The edge [{sender}, {receiver}] {cause.format(weight=weight)}."
            raise ScenarioError("graph", cause, fix.format(reverse=f"[{receiver}, {sender}]"))

    unknown = (nodes != np.floor(nodes)) | (nodes < 0) | (nodes > last)
    refuse(unknown.any(axis=0), "has no such node", f"The leader is 0 and the agents are 1 to {last:,}.")
    refuse(senders == receivers, "joins a node to itself", "Remove it.")
    refuse(
        receivers == 0,
        "ends at the leader, which hears nobody",
        "Edges run [sender, receiver]; did you mean {reverse}?",
    )
    refuse(
        ~(np.isfinite(weights) & (weights != 0)),
        "has the weight {weight}",
        "Give it a finite weight that is not zero, or remove it.",
    )
    pairs = senders * (last + 1) + receivers
    ordered = np.sort(pairs)
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    refuse(np.isin(pairs, repeats[:1]), "is given twice", "Keep one, with the weight that you want.")
    if last < 1 or (agents is None and not len(weights)):
        raise ScenarioError("graph", "There are no agents.", "Add an edge from the leader, such as [0, 1].")
