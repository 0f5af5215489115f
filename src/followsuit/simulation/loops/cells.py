"""Lists, for each agent, the others that may come within range, in time linear in the agents."""

import itertools
import math
from collections.abc import Sequence
from functools import cache, partial

import casadi as ca
import numpy as np
from casadi import SX

from followsuit import limits
from followsuit.engine.arithmetic import remainder
from followsuit.engine.machine import aligned
from followsuit.engine.program import Alone, Assign, Body, Each, If, Load, Reduce, Store, While
from followsuit.engine.tape import stack
from followsuit.network.nearby import SKIN
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.loops.wiring import Wiring


class Candidates:
    """A group's `place` now, and where it was when its `count` candidates were listed."""

    def __init__(self, group: GroupFields) -> None:
        table, size = group.table, group.equations.position.numel()
        self.group, self.place, self.count, self.cell = group, table.field(size), table.field(), table.field()
        self.anchor = group.wiring.fill(table, size, lambda _: np.inf)
        start = group.wiring.number(lambda layout: layout.starts[group.index])
        lanes, step = (group.wiring.number(get) for get in (lambda l: l.lanes[group.index], lambda l: l.step))
        self.position, self.run = start + table.position, remainder(table.position, step)
        self.itself = start + ca.fmin(table.position, lanes - 1)
        """Spare lanes repeat the last agent."""


class CellList:
    """Space is cut into cells as wide as the range plus a skin, and the cells are hashed into a table.

    An agent's candidates come from its own cell and those around it. They are listed again only once two
    agents may have come a skin closer. `lists` is (candidate, position), and holds the candidates' positions.
    `crowded` is the number of an agent that has too many.
    """

    def __init__(self, wiring: Wiring, groups: Sequence[GroupFields]) -> None:
        self.wiring, hub, self.size = wiring, wiring.hub, groups[0].equations.position.numel()
        self.candidates = {group: Candidates(group) for group in groups}
        self.range = wiring.shared(lambda setup: setup.system.nearby.range if setup.system.nearby else 0)
        self.positions, self.step = wiring.number(lambda l: l.positions), wiring.number(lambda l: l.step)
        self.crowded, self._due, self._moved = hub.field(), hub.field(), hub.field(1 + 2 * self.size)
        self._cells, *self._strides = (wiring.number(partial(self._hash, k)) for k in range(1 + self.size))
        self.lists = wiring.buffer(
            lambda l: (aligned(min(_agents(l), limits.NEARBY + 1) + 1, l.positions), 1)
        )
        self._heads = wiring.buffer(lambda l: (aligned((self._hash(0, l) + 1) * l.step + l.width), 1))
        self._members = wiring.buffer(lambda l: (aligned(1 + self.size, l.positions), l.positions))
        """Each agent's cell, which gives way to one more than the position of the next in that cell."""
        self._around = wiring.buffer(self._offsets)

    def _hash(self, entry: int, layout: Layout) -> int:
        return _hash(_agents(layout), self.size)[entry]

    def _offsets(self, layout: Layout) -> tuple[Array, int]:
        offsets = _around(_hash(_agents(layout), self.size)[1:])
        return np.repeat(np.array(offsets, dtype=float), layout.width), 1

    def note(self, group: GroupFields, place: SX) -> Body:
        """For each group, in one pass before `update`."""
        own = self.candidates[group]
        moved = own.place - own.anchor
        return [
            Assign((own.place, place)),
            Reduce("max", self._moved, stack(ca.sumsqr(moved), moved, -moved)),
        ]

    def update(self) -> Body:
        """For the hub. A flock that moves as one needs no new lists."""
        skin, spread = SKIN * self.range, self._moved[1 : 1 + self.size] + self._moved[1 + self.size :]
        valid = ca.logic_or(4 * self._moved[0] <= skin**2, ca.sumsqr(spread) <= skin**2)
        place, search = (
            {own.group.table: f(own) for own in self.candidates.values()} for f in (self._place, self._search)
        )
        return [
            Assign((self._due, ca.logic_not(valid))),
            If(self._due, [Each(place), self._link(), Each(search)]),
        ]

    def _head(self, cell: SX, run: SX) -> SX:
        return cell * self.step + run

    def _place(self, own: Candidates) -> Body:
        """Empties each agent's old cell, and finds its new one. Spare lanes go to a spare cell."""
        corner = remainder(ca.floor(own.place / ((1 + SKIN) * self.range)), self._cells)
        cell = remainder(ca.dot(corner, stack(*self._strides)), self._cells)
        return [
            Store(self._heads, self._head(own.cell, own.run), 0),
            Assign((own.cell, ca.if_else(ca.logic_and(cell >= 0, cell < self._cells), cell, 0))),
            Assign((own.anchor, own.place), where=self._due),
            Store(
                self._members,
                own.position,
                stack(ca.if_else(own.itself == own.position, own.cell, self._cells), own.place),
                dense=True,
            ),
        ]

    def _link(self) -> Alone:
        hub = self.wiring.hub
        position, cell, first = hub.field(), hub.field(), hub.field()
        head = self._head(cell, hub.position)
        link: Body = [
            Load(cell, self._members, position),
            Load(first, self._heads, head),
            Store(self._members, position, first),
            Store(self._heads, head, position + 1),
            Assign((position, position + self.step)),
        ]
        return Alone([Assign((position, hub.position)), While(position < self.positions, link)])

    def _search(self, own: Candidates) -> Body:
        table, due = own.group.table, self._due
        turn, offset, following, member = (
            table.field(),
            table.field(),
            table.field(),
            table.field(1 + self.size),
        )
        width = self.wiring.number(lambda layout: layout.width)
        other, going = following - 1, ca.logic_and(due, ca.logic_and(following, own.count <= limits.NEARBY))
        near = ca.sumsqr(member[1:] - own.place) < ((1 + SKIN) * self.range) ** 2
        found = ca.logic_and(going, ca.logic_and(near, other != own.itself))
        visit: Body = [
            Load(member, self._members, ca.fmax(other, 0)),
            Store(self.lists, own.count * self.positions + own.position, ca.fmax(other, 0)),
            Assign((own.count, own.count + found), (following, ca.if_else(going, member[0], 0))),
        ]
        cell: Body = [
            Load(offset, self._around, turn * width, dense=True),
            Load(following, self._heads, self._head(remainder(own.cell + offset, self._cells), own.run)),
            While(going, visit),
            Assign((turn, turn + 1)),
        ]
        return [
            Assign((turn, 0), (own.count, ca.if_else(due, 0, own.count))),
            While(turn < 3**self.size, cell),
            Reduce("max", self.crowded, own.group.number * (own.count > limits.NEARBY)),
        ]


def _agents(layout: Layout) -> int:
    return sum(map(len, layout.agents))


def _around(strides: Sequence[int]) -> list[int]:
    return [int(np.dot(step, strides)) for step in itertools.product((-1, 0, 1), repeat=len(strides))]


@cache
def _hash(agents: int, axes: int) -> tuple[int, ...]:
    """The table's length, and each axis's stride. No two cells around an agent, or along an axis, collide."""
    for cells in itertools.count(4 * agents + 101):
        strides = [1, round(0.618034 * cells), round(0.414214 * cells)][:axes]
        apart = len({offset % cells for offset in _around(strides)}) == 3**axes
        if apart and all(math.gcd(stride, cells) == 1 for stride in strides):
            break
    return cells, *strides
