"""Physical edges, and the terms that they add to the plants' equations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import casadi as ca
from casadi import SX

from followsuit.engine.tape import Tape, stack
from followsuit.laws.edge import Edge
from followsuit.laws.trace import Trace
from followsuit.network.graph import Graph
from followsuit.plants.plant import Expression, Symbols

OTHER, WEIGHT = "other.", "weight"


@dataclass(frozen=True, eq=False)
class CouplingTerms:
    """The terms on one edge. What depends on the far agent alone is worked out there, once for all edges."""

    names: tuple[str, ...]
    near: tuple[str, ...]
    """What the terms read of the agent itself, time included, and then of the `far` one."""
    far: tuple[str, ...]
    sent: ca.Function
    """Of the `far` values."""
    added: ca.Function
    """Of the `near` values, what is sent, and the weight."""

    @classmethod
    def of(cls, terms: Mapping[str, Expression], used: tuple[str, ...]) -> Self:
        """`used` has every name in the terms."""
        values = {name: SX.sym(name) for name in (*used, WEIGHT)}
        far = tuple(name for name in used if name.startswith(OTHER))
        near = tuple(name for name in used if name not in (*far, WEIGHT))
        mine, theirs = (stack(*map(values.get, names)) for names in (near, far))
        whole = _sines_apart(stack(*(term(values) for term in terms.values())), theirs, mine, values[WEIGHT])
        added, heard, parts = ca.extract_parametric(ca.cse(whole), theirs, {"extract_trivial": True})
        return cls(
            tuple(terms),
            near,
            tuple(name.removeprefix(OTHER) for name in far),
            ca.Function("sent", [theirs], [stack(*parts)]),
            ca.Function("added", [mine, stack(*heard), values[WEIGHT]], [added]),
        )

    def traced(self, t: SX, named: Symbols) -> Trace:
        """One channel, and one fold whose result has the sum of each term over the agent's edges."""
        trace, values = Trace(t, None, stack()), {**named, "t": t}
        sent = SX(self.sent(stack(*map(values.get, self.far))))
        edge = Edge(trace, trace.add_channel("coupling", sent, None))
        edge.sum(SX(self.added(stack(*map(values.get, self.near)), edge.value, edge.weight)))
        return trace


@dataclass(frozen=True, eq=False)
class Coupling:
    graph: Graph
    """With an edge each way."""
    terms: CouplingTerms


def _sines_apart(value: SX, theirs: SX, mine: SX, weight: SX) -> SX:
    """Writes sin(a + b) and cos(a + b), where a is the far agent's and b is not, by those of a and b.

    An edge then costs two products, and no sine.
    """
    tape = Tape.of(value)
    far, near = tape.depends(theirs), tape.depends(stack(mine, weight))
    sums: dict[int, tuple[SX, SX]] = {}

    def apart(place: int, own: SX) -> tuple[SX, SX] | None:
        if far[place] and near[place]:
            return sums.get(place)
        return (own, SX(0)) if far[place] else (SX(0), own)

    def change(place: int, arguments: list[SX]) -> SX | None:
        code, places, _ = tape.operations[place]
        parts = [found for each in zip(places, arguments, strict=True) if (found := apart(*each))]
        if not (far[place] and near[place]) or len(parts) < len(places):
            return None
        if code in (ca.OP_ADD, ca.OP_SUB):
            a, b = (SX.binary(code, *pair) for pair in zip(*parts, strict=True))
            sums[place] = a, b
        elif code in (ca.OP_SIN, ca.OP_COS):
            a, b = parts[0]
            if code == ca.OP_SIN:
                return ca.sin(a) * ca.cos(b) + ca.cos(a) * ca.sin(b)
            return ca.cos(a) * ca.cos(b) - ca.sin(a) * ca.sin(b)
        return None

    return tape.rebuild(change)
