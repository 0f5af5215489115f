"""Carries messages between the agents that are within range of each other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.program import Assign, Body, Buffer, Load, Statement, While
from followsuit.laws.trace import Channel, Fold
from followsuit.simulation.loops.cells import CellList
from followsuit.simulation.loops.folding import Folding, Heard
from followsuit.simulation.loops.mailbox import IdealMailbox
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.topology import Neighbours, Senders
from followsuit.simulation.loops.wiring import Wiring

PLACE = "place"


class InRange(Senders):
    """Goes through an agent's candidates. `closest` is the least squared distance so far."""

    def __init__(self, cells: CellList, group: GroupFields, pinning: SX) -> None:
        self.cells, self.own, self.table, self.pinning = cells, cells.candidates[group], group.table, pinning
        self.weight, self.heard, self._turn, self._other, self._least = (
            group.table.field() for _ in range(5)
        )
        self.closest = group.wiring.fill(group.table, 1, lambda _: np.inf, kept=True)

    def each(self, body: Body) -> Body:
        turn = self._turn
        other = Load(
            self._other, self.cells.lists, turn * self.cells.positions + self.own.position, dense=True
        )
        return [
            Assign((turn, 0), (self.heard, 0), (self._least, np.inf)),
            While(turn < self.own.count, [other, *body, Assign((turn, turn + 1))]),
            Assign((self.closest, ca.fmin(self.closest, self._least))),
        ]

    def fetch(self, message: SX, buffer: Buffer, start: SX) -> Load:
        return Load(message, buffer, start + self._other)

    def weigh(self, place: SX) -> Assign:
        """Within `each`, given the candidate's place."""
        square = ca.sumsqr(place - self.own.place)
        near = ca.logic_and(self._turn < self.own.count, square < self.cells.range**2)
        least = ca.fmin(self._least, ca.if_else(near, square, np.inf))
        return Assign((self.weight, near), (self.heard, self.heard + near), (self._least, least))


class NearbyMailbox(IdealMailbox):
    """Each first message holds the sender's true place. `states` are the fields that give it.

    If the graph itself is `by_distance`, the agents' degrees follow it.
    """

    neighbours: Mapping[GroupFields, InRange]

    def __init__(
        self,
        wiring: Wiring,
        graph: Mapping[GroupFields, Neighbours],
        carried: Mapping[GroupFields, tuple[list[Channel], list[Fold]]],
        says: Mapping[str, SX],
        states: Mapping[GroupFields, SX],
        by_distance: bool,
    ) -> None:
        self.cells, self.by_distance = CellList(wiring, list(graph)), by_distance
        self.places, foldings = dict[GroupFields, Channel](), {}
        for group, (channels, folds) in carried.items():
            place = ca.substitute(group.equations.position, group.equations.x, states[group])
            self.places[group] = Channel(PLACE, place, None, 0, SX.sym(PLACE, place.numel()))
            foldings[group] = Folding(group.table, group.trace, [*channels, self.places[group]], folds)
        senders = {group: InRange(self.cells, group, own.pinning) for group, own in graph.items()}
        super().__init__(wiring, senders, foldings, says)

    def send(self, group: GroupFields, round_: int) -> list[Statement]:
        noted = [] if round_ else self.cells.note(group, self.places[group].value)
        return [*noted, *super().send(group, round_)]

    def deliver(self) -> list[Statement]:
        return [*super().deliver(), *self.cells.update()]

    def receive(self, group: GroupFields, round_: int) -> list[Statement]:
        near, body = self.neighbours[group], super().receive(group, round_)
        if self.by_distance and not round_:
            body.append(Assign((group.trace.degree, near.heard + ca.fabs(near.pinning))))
        return body

    def from_neighbour(self, group: GroupFields, round_: int, needed: Sequence[Channel]) -> Heard:
        heard = super().from_neighbour(group, round_, [*needed, self.places[group]])
        return replace(heard, body=[*heard.body, self.neighbours[group].weigh(heard.values[PLACE])])
