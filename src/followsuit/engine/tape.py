"""CasADi expressions as flat lists of operations."""

from dataclasses import dataclass
from typing import NamedTuple

import casadi as ca
from casadi import SX


class Operation(NamedTuple):
    """`value` is a constant, a symbol's key (OP_INPUT) or an output's index (OP_OUTPUT)."""

    code: int
    arguments: tuple[int, ...]
    value: float = 0


def keys(symbols: SX) -> list[int]:
    """A number that identifies each of the symbols."""
    return [symbol.element_hash() for symbol in symbols.nonzeros()]


def column(value: object) -> SX:
    """A number, list, array or expression as a dense column. A matrix runs row by row."""
    matrix = ca.vertcat(*value) if isinstance(value, list | tuple) else value
    return ca.densify(ca.vec(SX(matrix).T))


@dataclass(frozen=True, eq=False)
class Tape:
    """Operations in order, each naming its arguments by their place. Repeated work is merged."""

    operations: tuple[Operation, ...]
    symbols: dict[int, SX]
    size: int

    @classmethod
    def of(cls, expression: object) -> "Tape":
        output = column(expression)
        symbols = ca.symvar(output)
        names = [symbol.element_hash() for symbol in symbols]
        function = ca.Function("tape", [ca.vertcat(SX(0, 1), *symbols)], [output], {"cse": True})
        operations: list[Operation] = []
        place: dict[int, int] = {}
        for k in range(function.n_instructions()):
            code, inputs, outputs = (
                function.instruction_id(k),
                function.instruction_input(k),
                function.instruction_output(k),
            )
            if code == ca.OP_OUTPUT:
                operations.append(Operation(code, (place[inputs[0]],), outputs[1]))
                continue
            if code == ca.OP_INPUT:
                operations.append(Operation(code, (), names[inputs[1]]))
            elif code == ca.OP_CONST:
                operations.append(Operation(code, (), function.instruction_constant(k)))
            else:
                operations.append(Operation(code, tuple(place[i] for i in inputs)))
            place[outputs[0]] = k
        return cls(tuple(operations), dict(zip(names, symbols, strict=True)), output.numel())
