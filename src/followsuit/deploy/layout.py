"""One agent's place in a network."""

from functools import cached_property

import numpy as np

from followsuit.deploy.wire import shared_alarm
from followsuit.network.conditions import Links
from followsuit.parameters import Array
from followsuit.simulation.equations import Name
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.topology import weights_on
from followsuit.simulation.setup import Setup


class NodeLayout(Layout):
    """A layout of one lane. It holds the node `number`, where 0 is the leader."""

    def __init__(self, setup: Setup, number: int) -> None:
        super().__init__([setup], width=1, across_runs=False)
        self.setup, self.system, self.number = setup, setup.system, number
        self.dt = setup.system.sample_time or 0.0
        self.links = setup.system.links or Links(extrapolate=True)
        """Real messages are a tick late. Where the scenario has ideal links, a node makes up for that."""
        self.stride = max(1, round(1 / (self.links.rate or np.inf) / self.dt))
        """How many ticks pass between two messages on a real network."""
        graph = self.system.graph
        edges = np.flatnonzero(graph.receivers == number)
        self.edges = edges[graph.senders[edges].argsort()]
        self.senders: list[int] = graph.senders[self.edges].tolist()
        """Whom it hears, in ascending order."""
        self.followers = [sender for sender in self.senders if sender]
        self.receivers: list[int] = sorted(graph.receivers[graph.senders == number].tolist())
        if shared_alarm(setup):  # The leader hears the agents that hear it, to pause when they stop.
            self.followers = self.followers if number else self.receivers
            self.receivers = [0] * (0 in self.senders) + self.receivers
        if number:
            self.index, self.row = self.place(number)
            self.equations = setup.groups[self.index].equations
            self.group = self.system.group_of(number)

    def value(self, name: Name) -> Array:
        """This agent's value of a parameter."""
        values = self.setup.groups[self.index].values[name]
        return values[self.row % len(values)]

    def entries(self, name: Name) -> Array:
        """Those of its entries that the equations use, as a column."""
        return self.value(name).reshape(-1, 1)[self.equations.used[name]]

    @cached_property
    def weights(self) -> Array:
        """(phase, 2 + follower): the degree, the pinning gain, and the weight of each follower."""
        union, graphs = self.system.graph, self.system.graphs
        weights = np.array([weights_on(union, graph)[self.edges] for graph in graphs])
        own = [(graph.degree[self.number - 1], graph.pinning[self.number - 1]) for graph in graphs]
        return np.hstack([own, weights[:, np.array(self.senders) > 0]])
