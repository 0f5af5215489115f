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
from followsuit.simulation.loops.members import Part
from followsuit.simulation.loops.topology import Neighbours, Senders
from followsuit.simulation.loops.wiring import Wiring

PLACE = "place"


class InRange(Senders):
    """Goes through an agent's candidates. `closest` is the least squared distance so far."""

    def __init__(self, cells: CellList, part: Part, pinning: SX) -> None:
        self.cells, self.own, self.table, self.pinning = cells, cells.candidates[part], part.table, pinning
        self.weight, self.heard, self._turn, self._other, self._least = (part.table.field() for _ in range(5))
        self.closest = part.wiring.fill(part.table, 1, lambda _: np.inf, kept=True)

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

    neighbours: Mapping[Part, InRange]

    def __init__(
        self,
        wiring: Wiring,
        graph: Mapping[Part, Neighbours],
        carried: Mapping[Part, tuple[list[Channel], list[Fold]]],
        says: Mapping[str, SX],
        states: Mapping[Part, SX],
        by_distance: bool,
    ) -> None:
        self.cells, self.by_distance = CellList(wiring, list(graph)), by_distance
        self.places, foldings = dict[Part, Channel](), {}
        for part, (channels, folds) in carried.items():
            place = ca.substitute(part.equations.position, part.equations.x, states[part])
            self.places[part] = Channel(PLACE, place, None, 0, SX.sym(PLACE, place.numel()))
            foldings[part] = Folding(part.table, part.trace, [*channels, self.places[part]], folds)
        senders = {part: InRange(self.cells, part, own.pinning) for part, own in graph.items()}
        super().__init__(wiring, senders, foldings, says)

    def send(self, part: Part, round_: int) -> list[Statement]:
        noted = [] if round_ else self.cells.note(part, self.places[part].value)
        return [*noted, *super().send(part, round_)]

    def deliver(self) -> list[Statement]:
        return [*super().deliver(), *self.cells.update()]

    def receive(self, part: Part, round_: int) -> list[Statement]:
        near, body = self.neighbours[part], super().receive(part, round_)
        if self.by_distance and not round_:
            body.append(Assign((part.trace.degree, near.heard + ca.fabs(near.pinning))))
        return body

    def from_neighbour(self, part: Part, round_: int, needed: Sequence[Channel]) -> Heard:
        heard = super().from_neighbour(part, round_, [*needed, self.places[part]])
        return replace(heard, body=[*heard.body, self.neighbours[part].weigh(heard.values[PLACE])])
