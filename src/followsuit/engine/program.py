"""A small language for loops over many lanes, whose arithmetic is CasADi expressions.

Data is in *fields*: columns of symbols, with a value for every lane. A `LaneTable` holds lanes in blocks
as wide as the processor's vectors. The program's `hub` is a table of one block that every statement can
read, and statements outside `Each` work on it. Lanes reach other lanes only through a `Buffer` or `Reduce`.

    program = Program()
    cells = program.table()
    x, total = cells.field(1), program.hub.field(1)
    program.entries["halve"] = [Each({cells: [While(x > 1, [Assign((x, x / 2), where=x > 1)]),
                                              Reduce("sum", total, x)]})]

A branch is taken by a whole block if any of its lanes asks for it, so what it assigns needs `where`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import casadi as ca
from casadi import SX

from followsuit.engine.tape import Tape, column, keys, stack

SUMMED = 8
"""A sum is kept in this many parts, and lane k adds to part k % SUMMED."""


@dataclass(frozen=True, eq=False)
class Field:
    table: "LaneTable"
    symbols: SX
    keys: list[int]
    kept: bool


class LaneTable:
    """Lanes with the same fields. `position` counts them from zero; `edges` holds a list for each lane.

    `LaneTable(owner)` gives the lanes of `owner` a further list of edges.
    """

    def __init__(self, owner: "LaneTable | None" = None) -> None:
        self.owner = owner
        self.fields: list[Field] = []
        self.position = SX.sym("position")
        self.lists: list[LaneTable] = []
        self.edges: LaneTable = self if owner else LaneTable(self)
        if owner:
            owner.lists.append(self)

    def field(self, size: int = 1, *, kept: bool = False) -> SX:
        """New symbols. Set `kept` on a field that Python reads and the program only writes."""
        return self.adopt(SX.sym("f", size), kept=kept)

    def adopt(self, symbols: SX, *, kept: bool = False) -> SX:
        """Makes a field of a column of existing symbols."""
        self.fields.append(Field(self, symbols, keys(symbols), kept))
        return symbols


class Buffer:
    """An array that all lanes share. Row r of the item at index i is element i + r * stride."""


class Mail(Buffer):
    """A buffer that only `Send` writes, and whose items are read whole. It keeps an item's rows side by
    side, so that one from anywhere costs few loads.
    """


class Assign:
    """Sets fields to expressions, all at once, in the lanes `where` a condition holds."""

    def __init__(self, *pairs: tuple[SX, object], where: SX | None = None) -> None:
        targets, values = [], []
        for target, expression in pairs:
            value = column(expression)
            if value.numel() == 1:
                value = ca.repmat(value, target.numel())
            if value.numel() != target.numel():
                raise ValueError(f"Cannot assign {value.numel()} values to {target.numel()} fields.")
            targets.append(target)
            values.append(value)
        target, value = stack(*targets), stack(*values)
        self.targets = keys(target)
        self.tape = Tape.of(value if where is None or not self.targets else ca.if_else(where, value, target))


class Load:
    """Fills `target` from a buffer. `dense` promises that a block's indices count up by one."""

    def __init__(self, target: SX, buffer: Buffer, index: object, *, dense: bool = False) -> None:
        self.targets, self.buffer, self.tape, self.dense = keys(target), buffer, Tape.of(index), dense


class Gather(Load):
    """Inside `Edges`: a quicker `Load`, from the indices given to `Machine.route` plus the hub's `offset`."""

    def __init__(self, target: SX, buffer: Buffer, table: LaneTable, offset: object) -> None:
        super().__init__(target, buffer, offset)
        self.table = table.edges


class Store:
    """Writes to a buffer. Indices out of range are moved into it, here and in `Load`."""

    def __init__(self, buffer: Buffer, index: object, value: object, *, dense: bool = False) -> None:
        self.buffer, self.dense = buffer, dense
        self.tape = Tape.of(ca.vertcat(index, column(value)))


class Send(Store):
    """Inside `Each`: writes each lane's item at its position plus the hub's `offset`."""

    def __init__(self, mail: Mail, offset: object, value: object) -> None:
        super().__init__(mail, offset, value, dense=True)
        self.offset = Tape.of(offset)


class Random:
    """Fills `target` with uniform numbers in (0, 1) that depend only on `counters` and the row."""

    def __init__(self, target: SX, counters: object) -> None:
        self.targets, self.tape = keys(target), Tape.of(counters)


class Reduce:
    """Sets a hub field, once the enclosing `Each` ends, to a sum or a maximum over all that it visited.

    The order of a sum does not depend on threads, width or `Program.across_runs`. A maximum skips NaN.
    """

    def __init__(self, kind: Literal["sum", "max"], target: SX, value: object) -> None:
        self.kind, self.results, self.tape = kind, keys(target), Tape.of(value)


class If:
    """Runs `body` if the condition holds in any lane of the block."""

    def __init__(self, condition: object, body: "Body") -> None:
        self.tape, self.body = Tape.of(condition), body


class Rarely(If):
    """An `If` whose body seldom runs, and so should cost the code round it no registers."""


class While(If):
    """Repeats `body` while the condition holds in any lane of the block."""


class Alone(If):
    """For the hub: one thread runs `body` while the others wait. Only what it stores in buffers lasts."""

    def __init__(self, body: "Body") -> None:
        super().__init__(1, body)


@dataclass(frozen=True, eq=False)
class Edges:
    """Inside `Each`: runs `body` for every slot that the block has in `table.edges`."""

    table: LaneTable
    body: "Body"


@dataclass(frozen=True, eq=False)
class Routine:
    """Statements that are used in several places and, if long, compiled once. It holds no `Reduce`."""

    body: "Body"


@dataclass(frozen=True, eq=False)
class Each:
    """Runs a body for every block of each table. Threads share the blocks, and meet at the end."""

    bodies: Mapping[LaneTable, "Body"]


class Pipeline(Routine):
    """Passes, each after an `Assign` of the hub's that may be repeated. `pipelined` makes it.

    A chunk of blocks may begin a pass once the chunks that it shares edges with have ended the one before.
    """

    @property
    def passes(self) -> list[tuple[Assign, Each]]:
        return list(zip(self.body[::2], self.body[1::2], strict=True))  # type: ignore[arg-type]


Statement: TypeAlias = Assign | Load | Store | Random | Reduce | If | Edges | Routine | Each
Body: TypeAlias = Sequence[Statement]


def children(statement: Statement) -> list[Statement]:
    if isinstance(statement, Each):
        return [child for body in statement.bodies.values() for child in body]
    return list(getattr(statement, "body", ()))


def walk(body: Body) -> Iterator[Statement]:
    """Every statement, at every place where it is used."""
    for statement in body:
        yield statement
        yield from walk(children(statement))


class Program:
    """Tables and named entry points.

    Usually a table's lanes are the parts of one run, and the hub has a single lane.
    With `across_runs`, lane k of every block and of the hub belongs to run k, and `Reduce` keeps them apart.
    """

    def __init__(self, *, across_runs: bool = False) -> None:
        self.across_runs = across_runs
        self.hub = LaneTable()
        self.tables: list[LaneTable] = []
        self.entries: dict[str, Body] = {}

    def hub_width(self, width: int) -> int:
        return width if self.across_runs else 1

    def ways(self, width: int) -> int:
        """How many blocks hold the SUMMED lanes of one run."""
        return SUMMED if self.across_runs else max(SUMMED // width, 1)

    def table(self) -> LaneTable:
        self.tables.append(LaneTable())
        return self.tables[-1]
