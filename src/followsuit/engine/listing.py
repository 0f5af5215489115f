"""Expressions as plain data for a file: a list of named operations, which holds no code."""

import math
from collections.abc import Sequence
from typing import Any

import casadi as ca
from casadi import SX

from followsuit.engine.tape import Tape, keys, stack

_OPERATIONS = {
    1: "assign neg sq twice inv sqrt fabs sign floor ceil not exp expm1 log log1p erf "
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh",
    2: "add sub mul div pow constpow fmod remainder fmin fmax copysign hypot atan2 "
    "lt le eq ne and or if_else_zero",
}
"""By their number of arguments."""
_CODES = {
    (name, arguments): getattr(ca, f"OP_{name.upper()}")
    for arguments, names in _OPERATIONS.items()
    for name in names.split()
}
NAMES = {code: name for (name, _), code in _CODES.items()} | {
    ca.OP_INPUT: "input",
    ca.OP_CONST: "number",
    ca.OP_OUTPUT: "output",
}
"""CasADi's own codes may change from one version to the next."""


def plain_number(value: float) -> float | str:
    """JSON has no infinity, so that is text, which `float` reads."""
    return value if math.isfinite(value) else str(value)


def to_listing(expression: SX, symbols: SX) -> list[list[Any]]:
    """Rows such as ["input", 0], ["number", 2.5], ["mul", 0, 1] and ["output", 2, 0].

    An input names one of the `symbols`, and an operation names earlier rows. An output then names its place.
    """
    places, rows = {key: k for k, key in enumerate(keys(symbols))}, []
    for code, arguments, value in Tape.of(expression).operations:
        last: list[Any] = [plain_number(value)] if code == ca.OP_CONST else []
        if code in (ca.OP_INPUT, ca.OP_OUTPUT):
            last = [places[int(value)] if code == ca.OP_INPUT else int(value)]
        rows.append([NAMES[code], *arguments, *last])
    return rows


def from_listing(rows: Sequence[Sequence[Any]], symbols: SX) -> SX:
    """The column again. A damaged listing raises LookupError, TypeError or ValueError."""
    inputs, values, outputs = symbols.nonzeros(), list[SX](), dict[int, SX]()
    for name, *rest in rows:
        if name == "number":
            (number,) = rest
            value = SX(float(number))
        elif name == "input":
            (place,) = rest
            value = SX(inputs[place])
        elif name == "output":
            source, place = rest
            value = outputs[place] = values[source]
        else:
            code = _CODES[name, len(rest)]
            value = (SX.unary if len(rest) == 1 else SX.binary)(code, *(values[k] for k in rest))
        values.append(value)
    return stack(*(outputs[place] for place in range(len(outputs))))
