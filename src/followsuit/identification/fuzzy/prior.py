"""What is known of the agents' equations before a fit, as terms whose weights the fit may change."""

from collections.abc import Sequence

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.fingerprint import fingerprint
from followsuit.engine.listing import to_listing
from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.engine.tape import stack
from followsuit.parameters import Array, Indices
from followsuit.plants.plant import Plant

MOST_TERMS = 12
"""Of one state's rate, for each kind: its summands, and its slopes in the parameters."""


class Prior:
    """The terms are each state's whole rate, and then parts of those rates.

    `models` are agents (from zero) with their model, and all have the same states and inputs.
    """

    def __init__(self, models: Sequence[tuple[Indices, Plant]], agents: int) -> None:
        n, m = len(models[0][1].states), len(models[0][1].inputs)
        self.point = t, x, u = SX.sym("t"), SX.sym("x", n), SX.sym("u", m)
        kinds: dict[str, tuple[SX, list[tuple[int, SX]], SX, Array]] = {}
        for members, model in models:
            p = Packed(model.parameters, len(members), sparse=False)
            rate = ca.densify(model.disturbed(t, x, u, p.symbols))
            used = np.flatnonzero(ca.which_depends(rate, p.vector, 1, False) if p.vector.numel() else [])
            symbols = stack(*(p.vector[k] for k in used.tolist()))
            named = [value for name, value in p.symbols.items() if value.is_scalar() and " " not in name]
            # The last number says whether an agent has these equations.
            numbers = np.tile(np.append(p.values[used, 0], 0), (agents, 1))
            name = fingerprint(rate, stack(t, x, u, symbols))
            numbers = kinds.setdefault(name, (rate, _parts(rate, named), symbols, numbers))[-1]
            numbers[members] = np.column_stack([p.values[used].T, np.ones(len(members))])

        whole, parts, columns, self.rows = SX.zeros(n), list[SX](), list[SX](), list(range(n))
        """The state whose rate each term belongs to."""
        for rate, own, symbols, _ in kinds.values():
            has = SX.sym("has")
            terms = stack(rate, *(term for _, term in own))
            terms = ca.if_else(has, terms, 0) if len(kinds) > 1 else terms
            whole, parts = whole + terms[:n], parts + ca.vertsplit(terms)[n:]
            columns += [symbols, has]
            self.rows += [state for state, _ in own]
        self.terms, self.symbols = stack(whole, *parts), stack(*columns)
        self.numbers = np.hstack([kind[-1] for kind in kinds.values()])
        """(agent, symbol)"""
        if len(kinds) == 1:
            self.numbers[:, -1] = 1
        self._points = Points(
            [t, x, u, self.symbols], ca.vec(ca.horzcat(self.terms, ca.jacobian(self.terms, u)).T)
        )

    def at(self, agent: int, t: Array, x: Array, u: Array) -> Array:
        """(term, 1 + input, point): each term, and its slope in each input."""
        return self._points(len(t), t[None], x, u, self.numbers[agent][:, None]).reshape(
            -1, 1 + len(u), len(t)
        )

    def listing(self, terms: Sequence[int]) -> list[list]:
        """These terms as operations on the time, the states, the inputs and `numbers`."""
        return to_listing(stack(*(self.terms[k] for k in terms)), stack(*self.point, self.symbols))


def _parts(rate: SX, parameters: Sequence[SX]) -> list[tuple[int, SX]]:
    found = []
    for state, row in enumerate(ca.vertsplit(rate)):
        slopes = [ca.gradient(row, each) for each in parameters if ca.depends_on(row, each)]
        terms = (*_summands(row)[:MOST_TERMS], *slopes[:MOST_TERMS])
        found += [(state, term) for term in terms if not term.is_constant()]
    return found


def _summands(value: SX) -> list[SX]:
    found, waiting = list[SX](), [value]
    while waiting and len(found) < MOST_TERMS:
        if (term := waiting.pop()).op() in (ca.OP_ADD, ca.OP_SUB, ca.OP_NEG):
            waiting += [term.dep(k) for k in range(term.n_dep())]
        else:
            found.append(term)
    return found
