"""Least squares for a network's weights, from expressions that are linear in them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.batch import Batch
from followsuit.engine.packing import Packed
from followsuit.games.critics.feedback import Feedback, stacked
from followsuit.games.model import AffineModel
from followsuit.parameters import Array
from followsuit.plants.plant import Symbols

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class Features:
    """The slopes of an expression of (parameters, heard, extra) in the free weights of a group's feedbacks.

    The weights are `basis` times the free weights, plus a part that the expression does not depend on.
    """

    def __init__(
        self,
        model: AffineModel,
        feedbacks: Sequence[Feedback],
        basis: "csc_array",
        expression: Callable[[Symbols, SX, SX], SX],
        extra: int = 0,
    ) -> None:
        own = [feedbacks[i] for i in model.group.agents]
        numbers = stacked([feedback.parameters() for feedback in own])
        fixed = Packed({name: value for name, value in numbers.items() if name != "weights"}, len(own))
        free, more = SX.sym("w", basis.shape[1]), SX.sym("v", extra)
        heard, pattern = SX.sym("s", own[0].critic.P.shape[1]), basis.tocoo()
        spread = ca.DM.triplet(pattern.row.tolist(), pattern.col.tolist(), ca.DM(pattern.data), *basis.shape)
        value = expression({**fixed.symbols, "weights": ca.densify(spread @ free)}, heard, more)
        slopes = ca.sparsify(ca.jacobian(value, free))
        used = sorted(set(slopes.sparsity().get_col()))
        self.basis, self.fixed = basis[:, used].toarray(), np.vstack([model.parameters.values, fixed.values])
        self.ruled: Array = (np.count_nonzero(self.basis[: own[0].acting.P.size], axis=0) == 0).astype(float)
        """1 for each free weight that belongs to a rule, else 0."""
        inputs = [model.t, model.x, heard, more, ca.vertcat(model.parameters.vector, fixed.vector)]
        self.function = ca.Function("features", inputs, [slopes[:, used].T])
        """(t, x, heard, extra, a column of `fixed`) -> (free weight, output)"""

    @cached_property
    def _formula(self) -> Batch:
        inputs = self.function.sx_in()
        return Batch(inputs, self.function.call(inputs))

    def __call__(self, row: int, t: Array, x: Array, heard: Array, extra: Array) -> Array:
        """For the group's agent number `row`: (free weight, output, batch)."""
        return self._formula(t, x, heard, extra, self.fixed[:, [row]])[0].reshape(len(self.ruled), -1, len(t))


def ridge_step(G: Array, y: Array, theta: Array, ridge: Array | float, damping: float = 1e-9) -> Array:
    """The change of θ that minimises θᵀGθ - 2 yᵀθ + Σ ridge_k G_kk θ_k². What G does not see stays."""
    size = np.sqrt(G.diagonal())
    size[size == 0] = 1
    ridge = np.where(G.diagonal() > 0, ridge, 0.0)
    scaled = G / size / size[:, None] + np.diag(ridge + damping)
    return np.linalg.solve(scaled, (y - G @ theta) / size - ridge * size * theta) / size
