"""The magnitude of an expression's terms, against which its errors are small or large in any units."""

from collections.abc import Mapping
from functools import cache

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import finite
from followsuit.engine.integration.dependence import JUMPS, LONG, Dependence
from followsuit.engine.tape import Tape, keys, stack


@cache
def _partials(code: int, count: int) -> ca.Function:
    x = SX.sym("x", count)
    value = (SX.unary if count == 1 else SX.binary)(code, *x.nonzeros())
    return ca.Function("partials", [x], [ca.densify(ca.gradient(value, x))])


class Sizes:
    """How far each result moves if `symbols` move by their `scales`, and other numbers by their values.

    `nodes` holds the expression of each operation that is asked for, and of those that it is made of.
    """

    def __init__(
        self, tape: Tape, facts: Dependence, nodes: Mapping[int, SX], symbols: SX, scales: SX
    ) -> None:
        self._operations, self._facts, self._nodes = tape.operations, facts, nodes
        self._scales = dict(zip(keys(symbols), scales.nonzeros(), strict=True))
        self._known: dict[int, SX] = {}

    def of(self, *places: int) -> SX:
        """The sum of their sizes."""
        needed, waiting = set[int](), list(places)
        while waiting:
            if (k := waiting.pop()) not in needed and k not in self._known:
                needed.add(k)
                waiting += self._operations[k].arguments if self._facts.varies[k] else ()
        for k in sorted(needed):
            self._known[k] = self._size(k)
        return sum((self._known[k] for k in places), SX(0))

    def of_short(self, *places: int) -> SX:
        """Likewise, less those that are LONG."""
        return self.of(*(k for k in places if self._facts.length[k] < LONG))

    def _size(self, place: int) -> SX:
        code, arguments, value = self._operations[place]
        if code == ca.OP_INPUT and value in self._scales:
            return self._scales[int(value)]
        if not arguments or not self._facts.varies[place] or code in JUMPS:
            return ca.fabs(self._nodes[place])
        sizes = stack(*(self._known[k] for k in arguments))
        if code in (ca.OP_ADD, ca.OP_SUB, ca.OP_NEG, ca.OP_FABS):
            return ca.sum1(sizes)
        partials = _partials(code, len(arguments))(stack(*(self._nodes[k] for k in arguments)))
        size = ca.dot(ca.fabs(partials), sizes)
        return size if code in (ca.OP_MUL, ca.OP_SQ) else finite(size) + ca.fabs(self._nodes[place])
