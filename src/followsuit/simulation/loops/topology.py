"""The graph's weights as fields, and the cycle of phases that changes them."""

from collections.abc import Callable
from functools import partial

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.program import Assign, Body, Buffer, Edges, Gather, If, LaneTable, Load, While
from followsuit.network.graph import Graph
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.wiring import Wiring
from followsuit.simulation.setup import Setup


def weights_on(union: Graph, graph: Graph) -> Array:
    """The weights that `graph` gives to the edges of `union`, which has all of its edges."""
    keys, own = (g.senders * (union.agents + 1) + g.receivers for g in (union, graph))
    order, weights = keys.argsort(), np.zeros(len(keys))
    weights[order[np.searchsorted(keys, own, sorter=order)]] = graph.weights
    return weights


class Cycle:
    """Which phase is in force, and until when."""

    def __init__(self, wiring: Wiring, phases: int) -> None:
        self.phases = phases
        self.phase, self.end, self.changed = SX(0), SX(ca.inf), SX(0)
        if phases:
            self.phase, self.end, self.changed = (wiring.hub.field() for _ in range(3))
            self._begun, self._length = wiring.hub.field(), wiring.hub.field()

            def durations(layout: Layout) -> tuple[Array, int]:
                table = [[phase.duration for phase in setup.system.phases] for setup in layout.setups]
                return np.ascontiguousarray(np.broadcast_to(table, (layout.width, phases)).T), 1

            lane = wiring.hub.position
            self._load = Load(
                self._length, wiring.buffer(durations), self.phase * wiring.number(lambda l: l.width) + lane
            )

    def move_to(self, time: SX) -> Body:
        if not self.phases:
            return []
        over = time >= self.end * (1 - 1e-12)
        following = ca.if_else(ca.logic_and(self._begun, self.phase + 1 < self.phases), self.phase + 1, 0)
        turn: Body = [
            Assign((self.phase, following), (self._begun, 1), (self.changed, 1), where=over),
            self._load,
            Assign((self.end, self.end + self._length), where=over),
        ]
        return [Assign((self.changed, 0)), While(over, turn)]


class Senders:
    """Those whom a group's agents hear: the leader with the gain `pinning`, and others with a `weight`."""

    table: LaneTable
    pinning: SX
    weight: SX

    def each(self, body: Body) -> Body:
        """Runs `body` for every other agent that is heard."""
        return [Edges(self.table, body)]

    def fetch(self, message: SX, buffer: Buffer, start: SX) -> Load:
        """Within `each`: reads that agent's message."""
        return Gather(message, buffer, self.table, start)


class PhysicalEdges(Senders):
    def __init__(self, wiring: Wiring, group: GroupFields) -> None:
        def weights(layout: Layout) -> Array:
            return layout.on_edges(group.index, [s.system.edges(True).weights for s in layout.setups], True)

        self.table, self.pinning = LaneTable(group.table), SX(0)
        self.weight = wiring.fill(self.table, 1, weights)


class Neighbours(Senders):
    """Those in the graph. Each edge slot has its `sender` and `weight`, and `refresh` follows the phase."""

    def __init__(self, wiring: Wiring, group: GroupFields, cycle: Cycle) -> None:
        self.wiring, self.index, table = wiring, group.index, group.table
        self.table = table
        self.pinning = group.own(lambda setup: setup.system.graph.pinning)
        degree = group.own(lambda setup: setup.system.graph.degree, group.trace.degree)
        self.weight = wiring.on_edges(group.index, lambda setup: setup.system.graph.weights)
        self.sender = wiring.on_edges(group.index, lambda setup: setup.system.graph.senders)
        self.source = wiring.fill(table.edges, 1, lambda layout: layout.sources(group.index))
        """The sender's position."""
        self.refresh: Body = []
        if cycle.phases:
            self.refresh = [
                If(
                    cycle.changed,
                    [
                        self._by_phase(self.pinning, table.position, cycle, partial(self._lanes, "pinning")),
                        self._by_phase(degree, table.position, cycle, partial(self._lanes, "degree")),
                        Edges(table, [self._by_phase(self.weight, table.edges.position, cycle, self._slots)]),
                    ],
                )
            ]

    def _lanes(self, name: str, layout: Layout, phase: int) -> Array:
        values = [
            getattr(s.system.phases[phase].graph, name)[layout.agents[self.index]] for s in layout.setups
        ]
        return layout.pad(self.index, layout.spread(self.index, values))

    def _slots(self, layout: Layout, phase: int) -> Array:
        def weights(setup: Setup) -> Array:
            return weights_on(setup.system.graph, setup.system.phases[phase].graph)

        return layout.on_edges(self.index, [weights(setup) for setup in layout.setups])

    def _by_phase(self, field: SX, position: SX, cycle: Cycle, get: Callable[[Layout, int], Array]) -> Load:
        def table(layout: Layout) -> tuple[Array, int]:
            values = np.vstack([get(layout, phase) for phase in range(cycle.phases)])
            return np.append(values.T, np.zeros(layout.width)), 1

        return Load(field, self.wiring.buffer(table), position * cycle.phases + cycle.phase)
