"""Prints a program of one lane as C99, with the engine's meaning for every operation."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import casadi as ca

from followsuit.engine.instructions import Op, instructions
from followsuit.engine.machine import Machine
from followsuit.engine.maths.functions import FUNCTIONS, definition
from followsuit.engine.program import (
    Assign,
    Body,
    Buffer,
    Each,
    Edges,
    If,
    Load,
    Routine,
    Statement,
    Store,
    While,
    children,
)
from followsuit.engine.storage import reads, writes
from followsuit.engine.tape import Operation
from followsuit.parameters import Array

_EXACT = ("sqrt", "fabs", "floor", "ceil", "copysign", "fmod", "remainder")
"""IEEE 754 fixes the results of these, so any C library gives the same."""
FORMS = {
    **{getattr(ca, f"OP_{name.upper()}"): f"{name}({{arguments}})" for name in _EXACT},
    **{code: f"own_{function.__name__}({{arguments}})" for code, function in FUNCTIONS.items()},
    ca.OP_ADD: "{0} + {1}",
    ca.OP_SUB: "{0} - {1}",
    ca.OP_MUL: "{0} * {1}",
    ca.OP_DIV: "{0} / {1}",
    ca.OP_LT: "{0} < {1}",
    ca.OP_LE: "{0} <= {1}",
    ca.OP_EQ: "{0} == {1}",
    ca.OP_NE: "{0} != {1}",
    ca.OP_ASSIGN: "{0}",
    ca.OP_NEG: "-{0}",
    ca.OP_SQ: "{0} * {0}",
    ca.OP_TWICE: "{0} + {0}",
    ca.OP_INV: "1.0 / {0}",
    ca.OP_FMAX: "{1} > {0} ? {1} : {0}",
    ca.OP_FMIN: "{1} < {0} ? {1} : {0}",
    ca.OP_SIGN: "{0} > 0.0 ? 1.0 : {0} < 0.0 ? -1.0 : {0}",
    ca.OP_NOT: "{0} == 0.0",
    ca.OP_AND: "{0} != 0.0 && {1} != 0.0",
    ca.OP_OR: "{0} != 0.0 || {1} != 0.0",
    ca.OP_IF_ELSE_ZERO: "{0} != 0.0 ? {1} : 0.0",
    Op.SELECT: "{0} != 0.0 ? {1} : {2}",
    Op.FMA: "fma({arguments})",
    Op.MUL_ADD: "fma({arguments})",
    Op.MUL_SUB: "fma({0}, {1}, -{2})",
    Op.SUB_MUL: "fma(-{0}, {1}, {2})",
    Op.BIT_AND: "REAL(BITS({0}) & BITS({1}))",
    Op.BIT_XOR: "REAL(BITS({0}) ^ BITS({1}))",
    Op.BIT_SUB: "REAL(BITS({0}) - BITS({1}))",
    Op.SHIFT_LEFT: "REAL(BITS({0}) << {value})",
    Op.SHIFT_RIGHT: "REAL(BITS({0}) >> {value})",
}
PRELUDE = """\
typedef union { double real; unsigned long long bits; } word;
#define BITS(x) ((word){.real = (x)}.bits)
#define REAL(x) ((word){.bits = (x)}.real)"""


def literal(value: float) -> str:
    """A constant that reads back as the same double."""
    if math.isnan(value):
        return "NAN"
    text = "HUGE_VAL" if math.isinf(value) else repr(abs(float(value)))
    return f"(-{text})" if math.copysign(1, value) < 0 else text


class Source:
    """One entry, for the numbers in `machine`, as the body of a function of the pointer `self`.

    members     the arrays of doubles that `*self` needs, with their lengths
    constants   static arrays, for buffers that are only read
    initial     statements that take `*self` from all zeros to the machine's state
    lines       the statements of the entry
    functions   the definitions that must come before it

    A field that the entry never writes becomes a constant. The buffers in `names` are always members.
    """

    def __init__(self, machine: Machine, entry: str, names: Mapping[Buffer, str]) -> None:
        program, buffers = machine.compiled.program, machine.buffers
        self.machine, self.buffers, self.table = machine, buffers, program.tables[0]
        self.slots = machine.lanes[self.table.edges]
        self.members: dict[str, int] = {}
        self.constants: dict[str, Array] = {}
        self.initial: list[str] = []
        self.operations = 0
        self._called: dict[str, list[str]] = {}

        statements = list(self._reached(program.entries[entry]))
        stored = {s.buffer for s in statements if isinstance(s, Store)}
        self.arrays = {buffer: self._member(name, buffers[buffer]) for buffer, name in names.items()}
        for buffer in (s.buffer for s in statements if isinstance(s, Load | Store)):
            if buffer not in self.arrays:
                name = f"table{len(self.arrays)}"
                declare = self._member if buffer in stored else self._constant
                self.arrays[buffer] = declare(name, buffers[buffer])

        self.places = {table.position.element_hash(): "0.0" for table in (program.hub, self.table)}
        self.places[self.table.edges.position.element_hash()] = "(double)slot"
        written = dict.fromkeys(key for s in statements for key in writes(s))
        for key in [*written, *(key for s in statements for key in reads(s))]:
            if key not in self.places:
                self.places[key] = self._place(key, key in written)
        self.lines = list(self._body(program.entries[entry]))
        self.functions = [PRELUDE, *map("\n".join, self._called.values())]

    def _reached(self, body: Body) -> Iterator[Statement]:
        for statement in body:
            if self.slots or not isinstance(statement, Edges):
                yield statement
                yield from self._reached(children(statement))

    def _member(self, name: str, values: Array) -> str:
        """Appends to a member array."""
        first = self.members.get(name, 0)
        self.members[name] = first + values.size
        self.initial += [f"self->{name}[{first + k}] = {literal(v)};" for k, v in enumerate(values.flat) if v]
        return f"self->{name}"

    def _constant(self, name: str, values: Array) -> str:
        self.constants[name] = values.ravel()
        return name

    def _place(self, key: int, written: bool) -> str:
        table, row = self.machine.compiled.storage.rows.get(key, (None, 0))
        if table is None:
            self.members["scratch"] = self.members.get("scratch", 0) + 1
            return f"self->scratch[{self.members['scratch'] - 1}]"
        values, slot = self.machine.data[table][:, row, 0], " + slot" * (table is self.table.edges)
        if written:
            return f"{self._member('memory', values)}[{self.members['memory'] - len(values)}{slot}]"
        return f"{self._constant(f'edges{row}', values)}[slot]" if slot else literal(values[0])

    def _values(self, operations: Sequence[Operation], read: Callable[[int], str]) -> Iterator[str]:
        """Declares `v` and its place for each operation. All fields are read before any is written."""
        for k, (code, arguments, value) in enumerate(operations):
            if code in (ca.OP_INPUT, ca.OP_CONST):
                yield f"const double v{k} = {read(int(value)) if code == ca.OP_INPUT else literal(value)};"
            elif code not in (ca.OP_OUTPUT, Op.UNUSED):
                names = [f"v{place}" for place in arguments]
                text = FORMS[code].format(*names, arguments=", ".join(names), value=value)
                yield f"const double v{k} = {text};"
                self.operations += 1
                if code in FUNCTIONS and FUNCTIONS[code].__name__ not in self._called:
                    self._define(code, "xy"[: len(names)])

    def _define(self, code: int, arguments: str) -> None:
        name, operations = FUNCTIONS[code].__name__, definition(FUNCTIONS[code], len(arguments))
        head = f"static double own_{name}({', '.join(f'double {a}' for a in arguments)}) "
        lines = [*self._values(operations, arguments.__getitem__), f"return v{len(operations) - 1};"]
        self._called[name] = list(_block(head, lines))

    def _body(self, body: Body) -> Iterator[str]:
        for statement in body:
            if isinstance(statement, Each | Routine):
                yield from self._body(children(statement))
            elif isinstance(statement, Edges):
                if self.slots:
                    yield from _block(
                        f"for (int slot = 0; slot < {self.slots}; slot++) ", self._body(statement.body)
                    )
            elif statement.tape.size:
                yield from _block("for (;;) " * isinstance(statement, While), self._statement(statement))

    def _statement(self, statement: Statement) -> Iterator[str]:
        assert not isinstance(statement, Each | Routine | Edges)
        operations = instructions(statement.tape)
        yield from self._values(operations, self.places.__getitem__)
        outputs = sorted((o.value, o.arguments[0]) for o in operations if o.code == ca.OP_OUTPUT)
        values = [f"v{place}" for _, place in outputs]
        match statement:
            case Assign(targets=targets):
                yield from (f"{self.places[key]} = {v};" for key, v in zip(targets, values, strict=True))
            case Load(targets=targets) if targets:
                yield self._index(statement.buffer, values[0], len(targets))
                array = self.arrays[statement.buffer]
                yield from (f"{self.places[key]} = {array}[at + {k}];" for k, key in enumerate(targets))
            case Store() if len(values) > 1:
                yield self._index(statement.buffer, values[0], len(values) - 1)
                yield from (
                    f"{self.arrays[statement.buffer]}[at + {k}] = {v};" for k, v in enumerate(values[1:])
                )
            case Load() | Store():
                yield f"(void){values[0]};"
            case While():
                yield f"if ({values[0]} == 0.0) break;"
                yield from self._body(statement.body)
            case If():
                yield from _block(f"if ({values[0]} != 0.0) ", self._body(statement.body))
            case _:
                raise NotImplementedError(f"{type(statement).__name__} has no form in C.")

    def _index(self, buffer: Buffer, index: str, rows: int) -> str:
        last = self.buffers[buffer].size - rows
        return f"const long at = {index} > -1.0 && {index} < {last}.0 ? (long){index} : {last};"


def _block(head: str, lines: Iterable[str]) -> Iterator[str]:
    yield head + "{"
    yield from (f"  {line}" for line in lines)
    yield "}"
