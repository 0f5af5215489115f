"""What the programs of the leader and of a follower share: their ports, and how they get memory."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import cast

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.deploy.layout import NodeLayout
from followsuit.engine.llvm.target import Target
from followsuit.engine.machine import Compiled, Machine
from followsuit.engine.program import Assign, Buffer, Each, Load, Statement, Store
from followsuit.engine.tape import stack
from followsuit.parameters import Array
from followsuit.simulation.loops.clock import Clock
from followsuit.simulation.loops.wiring import Wiring

LARGEST = 1e30
"""A number beyond this counts as not finite: its square would soon overflow."""
GIVEN = ("t", "stop", "measured")
"""What comes before the measurement in the port `given`."""


KEPT = ("lasting", "override")
"""The ports that a reset leaves as they are."""


def finite(values: SX) -> SX:
    """1 if all the values are numbers. They are added in pairs, which is quicker than a test of each."""
    parts = [ca.fabs(value) for value in values.nonzeros()] or [SX(0)]
    while len(parts) > 1:
        parts = [sum(parts[k : k + 2]) for k in range(0, len(parts), 2)]
    return parts[0] < LARGEST


class NodeProgram:
    """A program of one lane, with the entry "step". It serves every node layout that has its equations.

    Its `ports` are the buffers through which it meets its caller. Other buffers have no name.
    """

    def __init__(self, example: NodeLayout) -> None:
        self.wiring = Wiring(groups=1, across_runs=False)
        self.hub, self.table, self.program = self.wiring.hub, self.wiring.tables[0], self.wiring.program
        self.clock = Clock(self.wiring)
        self.ports: dict[str, Buffer] = {}

    def own(self, get: Callable[[NodeLayout], ArrayLike], field: int | SX = 1, *, kept: bool = False) -> SX:
        """A field that starts with a number, or a column, of the node layout's."""
        return self.wiring.fill(
            self.table, field, lambda node_layout: get(cast(NodeLayout, node_layout)), kept
        )

    def on_edges(self, get: Callable[[NodeLayout], ArrayLike]) -> SX:
        """A field that starts with a number for each follower that the node layout hears."""
        return self.wiring.fill(self.table.edges, 1, lambda node_layout: get(cast(NodeLayout, node_layout)))

    def array(self, make: Callable[[NodeLayout], Array], buffer: Buffer | None = None) -> Buffer:
        return self.wiring.buffer(lambda node_layout: (make(cast(NodeLayout, node_layout)), 1), buffer)

    def port(self, name: str, size: int | Callable[[NodeLayout], int]) -> Buffer:
        self.ports[name] = self.array(
            lambda node_layout: np.zeros(size(node_layout) if callable(size) else size)
        )
        return self.ports[name]

    def adopt_parameters(self, example: NodeLayout) -> None:
        for name, symbols in example.equations.symbols.items():
            self.own(partial(NodeLayout.entries, name=name), symbols)

    def take(self, size: int) -> tuple[SX, list[Statement]]:
        """The measurement as it is given, and statements that read it.

        They also set `t`, which moves on a tick if the given time is no number, and `now`, which counts
        the seconds since the first step and never goes back.
        """
        given, self.t, self.now = self.table.field(len(GIVEN) + size), self.table.field(), self.table.field()
        self.stepped, origin = self.table.field(), self.table.field()
        self.timely, self.asked, self.measured = finite(given[0]), given[1], given[2]
        t = ca.if_else(self.timely, given[0], self.t + self.clock.dt)
        return given[len(GIVEN) :, 0], [
            Load(given, self.port("given", given.numel()), 0),
            Assign((self.t, t), (origin, ca.if_else(self.stepped, origin + ca.fmin(t - self.t, 0), t))),
            Assign((stack(self.now, self.stepped), stack(self.t - origin, SX(1)))),
        ]

    def set_step(self, body: list[Statement], lasting: SX) -> None:
        """Makes the entry "step". The fields in `lasting` start at zero, and outlive a reset."""
        port = self.port("lasting", lasting.numel())
        self.program.entries["step"] = [
            Each({self.table: [Load(lasting, port, 0), *body, Store(port, 0, lasting)]})
        ]

    @cached_property
    def compiled(self) -> Compiled:
        return Compiled(self.program, Target(1))

    def machine(self, node_layout: NodeLayout) -> Machine:
        """Memory for one node layout, as it is before the first step."""
        machine = Machine(
            self.compiled, {self.table: 1}, {self.table: np.array([len(node_layout.followers)])}
        )
        self.wiring.load(machine, node_layout)
        return machine
