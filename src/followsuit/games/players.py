"""The agents as players: whom each one hears, and what it pays for."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from followsuit.laws.law import Cost
from followsuit.parameters import Array
from followsuit.simulation.system import System

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Players:
    """J_i = ∫ exp(-discount t) (e_iᵀ Q e_i + Σ_j v_jᵀ R_ij v_j), where v is the input less any feedforward.

    Agents count from zero.
    """

    def __init__(self, system: System, discount: float) -> None:
        self.system, self.discount, self.agents = system, discount, system.graph.agents
        self._costs = {int(i): group.cost for group in system.groups for i in group.agents}

    def cost(self, i: int) -> Cost:
        return self._costs[i]

    def efforts(self, i: int) -> dict[int, Array]:
        """R_ij, for agent i itself and each agent j that it hears."""
        sizes = {j: len(self.cost(j).R) for j in self.neighbours(i)}
        return {i: self.cost(i).R} | {j: self.cost(i).R_neighbour[:m, :m] for j, m in sizes.items()}

    def input_costs(self, moments: Array) -> Array:
        """(agent, batch), from ∫ v vᵀ as (entry, agent, batch), with short inputs padded."""
        heard = np.array([self._links @ entry for entry in moments])
        costs, most = np.empty(moments.shape[1:]), round(len(moments) ** 0.5)
        for group in self.system.groups:
            cost, own = group.cost, group.agents
            terms = (np.pad(cost.R, (0, most - len(cost.R))), moments), (cost.R_neighbour, heard)
            costs[own] = sum(np.tensordot(W.ravel(), values[:, own], 1) for W, values in terms)
        return costs

    def neighbours(self, i: int) -> list[int]:
        first, end = self.adjacency.indptr[i : i + 2]
        return sorted(self.adjacency.indices[first:end].tolist())

    @cached_property
    def laplacian(self) -> "csr_array":
        """L + B"""
        return self.system.graph.pinned_laplacian()

    @cached_property
    def adjacency(self) -> "csr_array":
        """a_ij"""
        found = -self.laplacian
        found.setdiag(0)
        found.eliminate_zeros()
        return found

    @cached_property
    def _links(self) -> "csr_array":
        return self.adjacency.sign()

    @cached_property
    def physical(self) -> "csr_array":
        """The weights of the coupling's edges."""
        from scipy import sparse

        if not self.system.coupling:
            return 0 * self.adjacency
        graph = self.system.coupling.graph
        return sparse.csr_array(
            (graph.weights, (graph.receivers - 1, graph.senders - 1)), self.adjacency.shape
        )

    @cached_property
    def influence(self) -> "csr_array":
        """Not zero where agent i hears or feels agent j."""
        return self.adjacency + abs(self.physical)

    def graphs(self, rounds: int) -> list["csr_array"]:
        """The weights of each of a closed loop's rounds. A coupling is the last."""
        coupled = self.system.coupling is not None
        return [self.adjacency] * (rounds - coupled) + [self.physical] * coupled

    @cached_property
    def acyclic(self) -> bool:
        """Whether nothing that an agent does comes back to it."""
        from scipy.sparse.csgraph import connected_components

        return connected_components(self.influence, connection="strong")[0] == self.agents
