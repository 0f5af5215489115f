"""The `[cost]` table."""

import numpy as np
from pydantic import Field

from followsuit.errors import ScenarioError
from followsuit.laws.law import Cost
from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.scenario.arrays import Matrix, array, size

_ROUNDING = 1e-12


class CostTable(Options):
    """J_i = ∫ eᵀQe + uᵀRu + Σ_j u_jᵀ R_neighbour u_j. Each weight is a number, a diagonal or a matrix."""

    Q: Matrix = Field(1.0, description="Of the local error.")
    R: Matrix = Field(1.0, description="Of the agent's own input.")
    R_neighbour: Matrix = Field(0.0, description="Of the input of each agent that it hears.")

    def build(self, states: int, inputs: int, most_inputs: int) -> Cost:
        return Cost(
            _weight(self.Q, states, "cost.Q", "state"),
            _weight(self.R, inputs, "cost.R", "input", definite=True),
            _weight(self.R_neighbour, most_inputs, "cost.R_neighbour", "input"),
        )


def _weight(given: Matrix, rows: int, key: str, signal: str, definite: bool = False) -> Array:
    values = array(given, key)
    if values.shape not in ((), (rows,), (rows, rows)):
        fix = f"Give a number, a diagonal of {rows} or a {rows} by {rows} matrix: a row for each {signal}."
        raise ScenarioError(key, f"It is {size(values)}.", fix)
    if values.ndim < 2:
        matrix, least, noise = np.eye(rows) * values, values.min(), 0.0
    else:
        matrix, noise = values / 2 + values.T / 2, _ROUNDING * np.abs(values).max()
        if np.abs(values - matrix).max() > noise:
            raise ScenarioError(key, "It is not symmetric.", "Make it equal to its transpose.")
        least = np.linalg.eigvalsh(matrix)[0]
    if least <= noise if definite else least < -noise:
        wanted = "positive definite" if definite else "positive semidefinite"
        fault = "indefinite or negative" if least < -noise else "singular"
        cause = f"It is {fault}: it has the eigenvalue {least:.3g}."
        raise ScenarioError(key, cause, f"Make it {wanted}, or the cost has no minimum.")
    return matrix
