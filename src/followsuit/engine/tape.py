"""CasADi expressions as flat lists of operations."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import casadi as ca
from casadi import SX

from followsuit.errors import ScenarioError

_LACKING = {
    ca.OP_CALL: (
        "a CasADi function that is not made of symbols, such as an interpolant or a solver",
        "Write it with symbols. For a table, use casadi.pw_lin(x, xs, ys).",
    ),
    ca.OP_ERFINV: (
        "casadi.erfinv",
        "Work it out beforehand with scipy.special.erfinv, or use a table and casadi.pw_lin.",
    ),
    ca.OP_PRINTME: ("printme", "Remove it. A law can record a value with agent.show."),
}
"""The operations of CasADi's that cannot be compiled: what each is, and the fix."""
SIMPLIFIED = 20_000
"""In a shorter expression, CasADi also simplifies what merging reveals, such as a - a. That is slow."""


class Operation(NamedTuple):
    """`value` is a constant, a symbol's key (OP_INPUT) or an output's index (OP_OUTPUT)."""

    code: int
    arguments: tuple[int, ...]
    value: float = 0


def keys(symbols: SX) -> list[int]:
    """A number that identifies each of the symbols."""
    return [symbol.element_hash() for symbol in symbols.nonzeros()]


def stack(*parts: SX) -> SX:
    """The parts as one column, which may be empty."""
    return ca.vertcat(SX(0, 1), *parts)


def column(value: object) -> SX:
    """A number, list, array or expression as a dense column. A matrix runs row by row."""
    matrix = stack(*value) if isinstance(value, list | tuple) else value
    if isinstance(matrix, SX) and matrix.is_column() and matrix.is_dense():
        return SX(matrix)
    return ca.densify(ca.vec(SX(matrix).T))


@contextmanager
def without_collecting() -> Iterator[None]:
    """A long tape is many small objects and no cycles. Searching those for garbage would double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _function(output: SX) -> ca.Function:
    """Its results are numbered in order, and so are its symbols."""
    return ca.Function("tape", [], [output], {"allow_free": True, "live_variables": False})


@dataclass(frozen=True, eq=False)
class Tape:
    """Operations in order, each naming its arguments by their place. Repeated work is merged."""

    operations: tuple[Operation, ...]
    symbols: dict[int, SX]
    size: int

    @classmethod
    @without_collecting()
    def of(cls, expression: object) -> "Tape":
        output = column(expression)
        function = _function(output)
        if function.n_instructions() < SIMPLIFIED:
            function = _function(ca.cse(output))
        symbols = function.free_sx()
        names = [symbol.element_hash() for symbol in symbols]
        operations: list[Operation] = []
        places: list[int] = []
        known: dict[Operation, int] = {}
        unread, steps = iter(names), range(function.n_instructions())
        for k, code in enumerate(map(function.instruction_id, steps)):
            if code == ca.OP_PARAMETER:
                places.append(len(operations))
                operations.append(Operation(ca.OP_INPUT, (), next(unread)))
            elif code == ca.OP_CONST:
                places.append(len(operations))
                operations.append(Operation(code, (), function.instruction_constant(k)))
            elif code == ca.OP_OUTPUT:
                (source,), (_, row) = function.instruction_input(k), function.instruction_output(k)
                operations.append(Operation(code, (places[source],), row))
            elif code in _LACKING:
                what, fix = _LACKING[code]
                raise ScenarioError("", f"The equations use {what}, which cannot be compiled.", fix)
            else:
                operation = Operation(code, tuple(map(places.__getitem__, function.instruction_input(k))))
                places.append(known.setdefault(operation, len(operations)))
                if places[-1] == len(operations):
                    operations.append(operation)
        return cls(tuple(operations), dict(zip(names, symbols, strict=True)), output.numel())

    def rebuild(self, change: Callable[[int, list[SX]], SX | None]) -> SX:
        """The expression again. `change(place, arguments)` may give another value for any operation."""
        values: list[SX] = []
        outputs = [SX(0)] * self.size
        for place, (code, places, value) in enumerate(self.operations):
            arguments = [values[k] for k in places]
            if code == ca.OP_OUTPUT:
                outputs[int(value)] = result = arguments[0]
            elif code == ca.OP_INPUT:
                result = self.symbols[int(value)]
            elif (result := change(place, arguments)) is None:
                build = SX.unary if len(arguments) == 1 else SX.binary
                result = SX(value) if code == ca.OP_CONST else build(code, *arguments)
            values.append(result)
        return stack(*outputs)

    def depends(self, symbols: SX) -> list[bool]:
        """Whether each operation depends on any of the symbols."""
        chosen, found = set(keys(symbols)), list[bool]()
        for code, arguments, value in self.operations:
            found.append(value in chosen if code == ca.OP_INPUT else any(found[k] for k in arguments))
        return found
