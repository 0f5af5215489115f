"""Which lane holds which agent, and which edge slot which edge."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from followsuit.caching import remember
from followsuit.network.graph import Graph
from followsuit.parameters import Array, Indices
from followsuit.simulation.setup import Setup

SMALL = 20_000
"""Edges. The slots of a smaller graph are kept for the next run on it."""

_laid: dict[Hashable, list[tuple[Indices, Indices, Indices]]] = {}


class Layout:
    """One run has an agent in each lane. Across runs, a block is one agent in every run.

    A *position* numbers the lanes of all groups in turn, spare ones included. With `reorder`, agents take
    their lanes in `Setup.orders`.
    """

    def __init__(
        self, setups: Sequence[Setup], width: int, across_runs: bool, *, reorder: bool = False
    ) -> None:
        self.width, self.step = width, width if across_runs else 1
        self.setups = [*setups, *[setups[-1]] * (self.step - len(setups))]
        self.agents = [group.agents for group in setups[0].groups]
        self.lanes = [len(agents) * self.step for agents in self.agents]
        self.padded = [-(-lanes // width) * width for lanes in self.lanes]
        *self.starts, self.positions = np.cumsum([0, *self.padded]).tolist()
        self._laid: dict[Hashable, list[tuple[Indices, Indices, Indices]]] = {}
        self._orders = [self._order(group) if reorder else None for group in range(len(self.agents))]

    def _order(self, group: int) -> Indices | None:
        """For each lane, the one that its agent would have in the order of their numbers."""
        orders, rows = [setup.orders[group] for setup in self.setups], np.arange(len(self.agents[group]))
        if all(order is None for order in orders):
            return None
        columns = [rows if order is None else order for order in orders]
        return (np.column_stack(columns) * self.step + np.arange(self.step)).ravel()

    def _ordered(self, group: int, values: np.ndarray) -> np.ndarray:
        return values if (order := self._orders[group]) is None else values.take(order, axis=-1)

    def spread(self, group: int, values: Sequence[ArrayLike]) -> Array:
        """Each run's (agent, size), as (size, lanes)."""
        runs = np.array(values, dtype=float).reshape(len(values), len(self.agents[group]), -1)
        return self._ordered(group, runs.transpose(2, 1, 0).reshape(-1, self.lanes[group]))

    def pad(self, group: int, values: np.ndarray) -> np.ndarray:
        """Repeats the last lane to fill the last block."""
        return values[..., np.minimum(np.arange(self.padded[group]), self.lanes[group] - 1)]

    def collect(self, parts: Sequence[Array], run: int = 0) -> Array:
        """One run's (agent, size, ...), from each group's (..., size, lanes). Short rows end in zeros."""
        views = [part[..., self._lanes_of(group, run)].T for group, part in enumerate(parts)]
        if len(views) == 1:
            return views[0]
        shape = sum(map(len, views)), max(view.shape[1] for view in views), *views[0].shape[2:]
        whole = np.zeros(shape)
        for agents, view in zip(self.agents, views, strict=True):
            whole[agents, : view.shape[1]] = view
        return whole

    def _lanes_of(self, group: int, run: int) -> slice | Indices:
        if self._orders[group] is None:
            return slice(run, self.lanes[group], self.step)
        return self._positions[run, self.agents[group] + 1] - self.starts[group]

    def place(self, agent: int) -> tuple[int, int]:
        """The group of an agent, who counts from 1, and its lane there in the first run."""
        group = next(k for k, agents in enumerate(self.agents) if agent - 1 in agents)
        return group, int(self._positions[0, agent]) - self.starts[group]

    @cached_property
    def _owners(self) -> list[Indices]:
        """For each lane of each group, its node. The runs' nodes are numbered in turn."""
        firsts = (1 + sum(map(len, self.agents))) * np.arange(self.step)
        return [self._ordered(k, (own[:, None] + 1 + firsts).ravel()) for k, own in enumerate(self.agents)]

    @cached_property
    def _positions(self) -> Indices:
        """(run, node). The leader has none."""
        found = np.zeros(self.step * (1 + sum(map(len, self.agents))), dtype=np.intp)
        for start, owners in zip(self.starts, self._owners, strict=True):
            found[owners] = start + np.arange(len(owners))
        return found.reshape(self.step, -1)

    def _slots(self, physical: bool) -> list[tuple[Indices, Indices, Indices]]:
        """For each group: each block's number of slots, and each slot's edge and its sender's position.

        The edges are those of the graph, or the `physical` ones.
        """
        graphs = tuple(setup.system.edges(physical) for setup in self.setups)
        if sum(len(graph.weights) for graph in graphs) > SMALL:
            return remember(self._laid, graphs, lambda: self._lay_edges(graphs))
        return remember(_laid, (graphs, self._key), lambda: self._lay_edges(graphs))

    @cached_property
    def _key(self) -> Hashable:
        orders = (order if order is None else order.tobytes() for order in self._orders)
        return self.width, *(agents.tobytes() for agents in self.agents), *orders

    def _lay_edges(self, graphs: Sequence[Graph]) -> list[tuple[Indices, Indices, Indices]]:
        nodes = self._positions.shape[1]
        senders = np.concatenate([graph.senders for graph in graphs])
        runs = np.repeat(nodes * np.arange(len(graphs)), [len(graph.senders) for graph in graphs])
        owners = np.concatenate([graph.receivers for graph in graphs]) + runs
        between = np.flatnonzero(senders)
        between = between[np.argsort((owners * nodes + senders)[between], kind="stable")]
        degrees = np.bincount(owners[between], minlength=nodes * len(graphs))
        firsts, found = np.cumsum(degrees) - degrees, []
        for group, own in enumerate(self._owners):
            owner = self.pad(group, own).reshape(-1, self.width)
            slots = degrees[owner].max(axis=1)
            rank = (np.arange(slots.sum()) - np.repeat(np.cumsum(slots) - slots, slots))[:, None]
            owner = np.repeat(owner, slots, axis=0)
            places = np.where(rank < degrees[owner], firsts[owner] + rank, len(between))
            edges = np.append(between, -1)[places.ravel()]
            heard = np.where(edges < 0, owner.ravel(), np.append(senders + runs, 0)[edges])
            found.append((slots, edges, self._positions.ravel()[heard]))
        return found

    def slots(self, group: int, physical: bool = False) -> Indices:
        """How many edge slots each block has: as many as its agent with the most neighbours."""
        return self._slots(physical)[group][0]

    def sources(self, group: int, physical: bool = False) -> Indices:
        """The position of each edge slot's sender. An empty slot has that of its own agent."""
        return self._slots(physical)[group][2]

    def edge_lanes(self, group: int, run: int) -> tuple[Indices, Indices]:
        """The slot lanes that hold a run's edges, and which edge of its graph each holds."""
        edges = self._slots(False)[group][1]
        first = sum(len(setup.system.graph.weights) for setup in self.setups[:run])
        lanes = np.arange(run, len(edges), self.step)
        lanes = lanes[edges[lanes] >= 0]
        return lanes, edges[lanes] - first

    def on_edges(self, group: int, values: Sequence[ArrayLike], physical: bool = False) -> Array:
        """Each run's (size, edge) over its graph's edges, as (size, slot lanes). Empty ones get zero."""
        runs = [np.atleast_2d(np.asarray(value, dtype=float)) for value in values]
        return np.hstack([*runs, np.zeros((len(runs[0]), 1))])[:, self._slots(physical)[group][1]]
