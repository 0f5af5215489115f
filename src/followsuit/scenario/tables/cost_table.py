"""The `[cost]` table."""

from pydantic import Field

from followsuit.laws.law import Cost
from followsuit.laws.weights import weight_matrix
from followsuit.options import Options
from followsuit.scenario.arrays import Matrix, array


class CostTable(Options):
    """J_i = ∫ eᵀQe + uᵀRu + Σ_j u_jᵀ R_neighbour u_j. Each weight is a number, a diagonal or a matrix."""

    Q: Matrix = Field(1.0, description="Of the local error.")
    R: Matrix = Field(1.0, description="Of the agent's own input.")
    R_neighbour: Matrix = Field(0.0, description="Of the input of each agent that it hears.")

    def build(self, errors: int, signal: str, inputs: int, most_inputs: int) -> Cost:
        return Cost(
            weight_matrix(array(self.Q, "cost.Q"), errors, "cost.Q", signal),
            weight_matrix(array(self.R, "cost.R"), inputs, "cost.R", "input", definite=True),
            weight_matrix(
                array(self.R_neighbour, "cost.R_neighbour"), most_inputs, "cost.R_neighbour", "input"
            ),
        )
