"""The critic: a quadratic form plus fuzzy hyperbolic rules, as numbers and as an expression."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.parameters import Array
from followsuit.plants.fuzzy import FuzzyModel, numbers
from followsuit.plants.plant import Symbols


@dataclass(frozen=True, eq=False)
class Critic:
    """V = eᵀ [P + S(x)] e + F(e), less F's value and tangent at e = 0.

    S and F are fuzzy models. S has rules on the agent's own state and a matrix as its output; F has rules
    on the local error. With neighbours' errors m = Σ a_ij e_j, the matrices have n more columns, which add
    2 eᵀ [...] m. The policy uses ½ ∂V/∂e = [P + S(x)] (e, m) + ½ ∇F. With several inputs the matrices
    may have a skew part, which V does not show but the best local gain needs.
    """

    P: Array
    """(state, state), or (state, 2 state) with neighbours' errors."""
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
            state_rules=replace(self.state_rules, weights=on_state.reshape(-1, self.P.size)),
            error_rules=replace(self.error_rules, weights=on_error),
        )

    def with_state_rules(self, rules: FuzzyModel) -> Self:
        """The same V, with these rules added at zero weight."""
        blank = replace(rules, weights=np.zeros((len(rules), self.P.size)))
        return replace(self, state_rules=_joined(self.state_rules, blank))

    def with_error_rules(self, rules: FuzzyModel) -> Self:
        return replace(self, error_rules=_joined(self.error_rules, rules))

    def widened(self) -> Self:
        """The same V, with columns of zeros for the neighbours' errors if it has none."""
        n, rules = len(self.P), self.state_rules
        spare = 2 * n - self.P.shape[1]
        matrices = np.pad(rules.weights.reshape(len(rules), *self.P.shape), ((0, 0), (0, 0), (0, spare)))
        rules = replace(rules, weights=matrices.reshape(len(rules), 2 * n * n))
        return replace(self, P=np.pad(self.P, ((0, 0), (0, spare))), state_rules=rules)

    def basis(self, skew: Sequence[int] = ()) -> Array:
        """Orthonormal columns that span the weights with symmetric matrices, but for the rows in `skew`."""
        rows, columns = self.P.shape
        unit = np.eye(self.P.size).reshape(rows, columns, -1)
        free = [
            unit[a, b] if b >= rows or (a in skew and b in skew) else unit[a, b] + unit[b, a]
            for a, b in itertools.product(range(rows), range(columns))
            if a <= b or (a in skew and b in skew)
        ]
        block = np.kron(np.eye(1 + len(self.state_rules)), np.transpose(free) / np.linalg.norm(free, axis=1))
        block, extra = block[:, :0] if self.printed else block, len(self.error_rules)
        return np.block(
            [[block, np.zeros((len(block), extra))], [np.zeros((extra, block.shape[1])), np.eye(extra)]]
        )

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

    def half_gradient(self, p: Symbols, x: SX, heard: SX) -> SX:
        """½ ∂V/∂e, for any critic of this shape. `heard` is e, or e above m."""
        rows, columns = self.P.shape
        count = self.P.size * (1 + len(self.state_rules))
        matrix = p["weights"][: self.P.size]
        if len(self.state_rules):
            degrees = ca.tanh(p["state_rules"] @ ca.vertcat(x, 1))
            matrix += p["weights"][self.P.size : count].reshape((self.P.size, -1)) @ degrees
        found = matrix.reshape((columns, rows)).T @ heard
        if len(self.error_rules):
            rules = p["error_rules"]
            slopes = p["error_tangents"] - ca.tanh(rules @ ca.vertcat(heard[:rows], 1)) ** 2
            found += rules[:, :-1].T @ (p["weights"][count:] * slopes) / 2
        return found

    def value(self, x: ArrayLike, e: ArrayLike) -> Array:
        """V with the neighbours' errors at zero: (state, batch) twice -> (batch,)."""
        n, rules = len(self.P), self.error_rules
        e = np.reshape(e, (n, -1))
        if self.printed:
            return rules(e)
        matrices = (self.P.reshape(-1, 1) + self.state_rules(x)).reshape(n, self.P.shape[1], -1)
        tangent = rules.weights * rules.phi / np.cosh(rules.phi * rules.translations) ** 2 @ rules.directions
        quadratic = (e[:, None] * matrices[:, :n] * e).sum(axis=(0, 1))
        return quadratic + rules(e) - rules(np.zeros(n)) - tangent @ e

    def describe(self, states: Sequence[str] | None = None) -> list[str]:
        """The critic as text: P, then a line for each generalised input."""
        states = states or [f"x{k + 1}" for k in range(len(self.P))]
        shaped = replace(self.state_rules, weights=self.state_rules.weights.reshape(-1, *self.P.shape))
        errors = self.error_rules.describe([f"e_{name}" for name in states], "V")
        lines = [f"V = e'Me, where M starts at {numbers(self.P)}", *shaped.describe(states, "M"), *errors]
        return lines + ["Take off the value and tangent at e = 0 of what was added to V"] * bool(errors)

    def __str__(self) -> str:
        return "\n".join(self.describe())


def _joined(first: FuzzyModel, second: FuzzyModel) -> FuzzyModel:
    names = ("directions", "translations", "phi", "weights")
    return FuzzyModel(*(np.concatenate([getattr(first, name), getattr(second, name)]) for name in names))
