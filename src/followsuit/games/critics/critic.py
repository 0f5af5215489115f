"""The critic: a quadratic form plus fuzzy hyperbolic rules, as numbers and as an expression."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.parameters import Array
from followsuit.plants.fuzzy import FuzzyModel, numbers
from followsuit.plants.plant import Symbols

if TYPE_CHECKING:
    from scipy.sparse import csc_array


@dataclass(frozen=True, eq=False)
class Critic:
    """An agent's learned value function: V = eᵀ [P + S(x)] e + F(e), less F's value and tangent at 0.

    S and F are fuzzy models. S has rules on the agent's own state, or on that and e, and a matrix as its
    output. F has rules on e. Whatever else the agent hears, m, has more columns in P, which add 2 eᵀ [...] m.
    S may have those columns too. The policy uses ½ ∂V/∂e = [P + S(x)] (e, m) + ½ ∇F. With several inputs the
    matrices may have a skew part, which V does not show but the best local gain needs.
    """

    P: Array
    """(state, signal heard)"""
    state_rules: FuzzyModel
    error_rules: FuzzyModel
    printed: bool = False
    """The paper's own critic, V = F(e): P is zero, and F keeps its value and tangent."""

    @classmethod
    def quadratic(cls, P: ArrayLike, states: int | None = None) -> Self:
        """A critic without rules."""
        P = np.atleast_2d(np.asarray(P, dtype=float))
        none = np.zeros((0, states or len(P))), np.zeros(0), np.zeros(0)
        return cls(P, FuzzyModel(*none, np.zeros((0, P.size))), FuzzyModel(*none, np.zeros(0)))

    @property
    def weights(self) -> Array:
        """P row by row, then the weights of S and of F."""
        return np.concatenate([self.P, self.state_rules.weights, self.error_rules.weights], axis=None)

    @property
    def has_rules(self) -> bool:
        return len(self.state_rules) + len(self.error_rules) > 0

    def with_weights(self, weights: Array) -> Self:
        P, on_state, on_error = np.split(weights, [self.P.size, len(weights) - len(self.error_rules)])
        return replace(
            self,
            P=P.reshape(self.P.shape),
            state_rules=replace(self.state_rules, weights=on_state.reshape(self.state_rules.weights.shape)),
            error_rules=replace(self.error_rules, weights=on_error),
        )

    def with_state_rules(self, rules: FuzzyModel, columns: int | None = None) -> Self:
        """The same V, with these rules added at zero weight. The first rules say how many `columns` S has."""
        own = self.state_rules
        size = own.weights.shape[1] if len(own) else self.P[:, :columns].size
        own = replace(own, weights=own.weights.reshape(len(own), size))
        return replace(self, state_rules=_joined(own, replace(rules, weights=np.zeros((len(rules), size)))))

    def with_error_rules(self, rules: FuzzyModel) -> Self:
        return replace(self, error_rules=_joined(self.error_rules, rules))

    def widened(self, columns: int) -> Self:
        """The same V, with zeros in P for further signals."""
        return replace(self, P=np.pad(self.P, ((0, 0), (0, columns - self.P.shape[1]))))

    def basis(self, skew: Sequence[int] = ()) -> "csc_array":
        """Orthonormal columns that span the weights with symmetric matrices, but for the rows in `skew`."""
        from scipy import sparse

        def block(size: int) -> "csc_array":
            rows = len(self.P)
            unit = np.eye(size).reshape(rows, size // rows, -1)
            free = [
                unit[a, b] if b >= rows or (a in skew and b in skew) else unit[a, b] + unit[b, a]
                for a, b in itertools.product(range(rows), range(size // rows))
                if a <= b or (a in skew and b in skew)
            ]
            return sparse.csc_array(
                (np.transpose(free) / np.linalg.norm(free, axis=1))[:, : 0 if self.printed else None]
            )

        ruled = [block(self.state_rules.weights.shape[1])] * len(self.state_rules)
        blocks = [block(self.P.size), *ruled, sparse.csc_array(np.eye(len(self.error_rules)))]
        return sparse.csc_array(sparse.block_diag(blocks))

    def parameters(self) -> dict[str, Array]:
        """The numbers that `half_gradient` reads."""
        found = {"weights": self.weights}
        for name, rules in (("state", self.state_rules), ("error", self.error_rules)):
            if len(rules):
                found[f"{name}_rules"] = rules.phi[:, None] * np.c_[rules.directions, -rules.translations]
        if len(rules := self.error_rules):
            # The slope of tanh is 1 - tanh², so taking off the tangent replaces the 1 by tanh² at e = 0.
            found["error_tangents"] = np.maximum(np.tanh(rules.phi * rules.translations) ** 2, self.printed)
        return found

    def value(self, x: ArrayLike, e: ArrayLike) -> Array:
        """V with all else that is heard at zero: (state, batch) twice -> (batch,)."""
        n, rules = len(self.P), self.error_rules
        x, e = np.broadcast_arrays(np.reshape(x, (n, -1)), np.reshape(e, (n, -1)))
        if self.printed:
            return rules(e)
        added = self.state_rules(np.vstack([x, e])[: self.state_rules.directions.shape[1]])
        matrices = self.P[:, :n, None] + added.reshape(n, -1, e.shape[1])[:, :n]
        tangent = rules.weights * rules.phi / np.cosh(rules.phi * rules.translations) ** 2 @ rules.directions
        return (e[:, None] * matrices * e).sum(axis=(0, 1)) + rules(e) - rules(np.zeros(n)) - tangent @ e

    def describe(self, states: Sequence[str] | None = None) -> list[str]:
        """The critic as text: P, then a line for each generalised input."""
        states, rules = states or [f"x{k + 1}" for k in range(len(self.P))], self.state_rules
        errors, shape = [f"e_{name}" for name in states], (len(self.P), rules.weights.shape[1] // len(self.P))
        shaped = replace(rules, weights=rules.weights.reshape(len(rules), *shape))
        on_state = shaped.describe([*states, *errors][: rules.directions.shape[1]], "M")
        on_error = self.error_rules.describe(errors, "V")
        lines = [f"V = e'Me, where M starts at {numbers(self.P)}", *on_state, *on_error]
        return lines + ["Take off the value and tangent at e = 0 of what was added to V"] * bool(on_error)

    def __str__(self) -> str:
        return "\n".join(self.describe())


def half_gradient(p: Symbols, x: SX, heard: SX, rows: int) -> SX:
    """½ ∂V/∂e, for the critic with the `parameters` p and so many `rows` in P. `heard` starts with e."""
    weights, size = p["weights"], rows * heard.numel()
    end = weights.numel() - (p["error_rules"].size1() if "error_rules" in p else 0)
    matrix = weights[:size].reshape((-1, rows)).T
    if (rules := p.get("state_rules")) is not None:
        degrees = ca.tanh(rules @ ca.vertcat(ca.vertcat(x, heard)[: rules.size2() - 1], 1))
        added = (weights[size:end].reshape((-1, rules.size1())) @ degrees).reshape((-1, rows)).T
        matrix[:, : added.size2()] += added
    found = matrix @ heard
    if (rules := p.get("error_rules")) is not None:
        slopes = p["error_tangents"] - ca.tanh(rules @ ca.vertcat(heard[:rows], 1)) ** 2
        found += rules[:, :-1].T @ (weights[end:] * slopes) / 2
    return found


def _joined(*models: FuzzyModel) -> FuzzyModel:
    """One model, of the longer of their inputs."""
    size = max(model.directions.shape[1] for model in models)
    directions = [
        np.pad(model.directions, ((0, 0), (0, size - model.directions.shape[1]))) for model in models
    ]
    rest = ([getattr(model, name) for model in models] for name in ("translations", "phi", "weights"))
    return FuzzyModel(*map(np.concatenate, (directions, *rest)))
