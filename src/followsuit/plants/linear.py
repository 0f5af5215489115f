"""A linear plant."""

import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.parameters import PerAgent, rows
from followsuit.plants.equations import signal_names
from followsuit.plants.plant import Plant, Symbols


class LinearPlant(Plant):
    """x' = A x + B u, with A (state, state) and B (state, input), each shared or one per agent."""

    def __init__(
        self,
        A: ArrayLike | PerAgent,
        B: ArrayLike | PerAgent,
        states: list[str] | None = None,
        inputs: list[str] | None = None,
    ) -> None:
        self.parameters = {"A": A, "B": B}
        _, n, m = np.shape(rows(B))
        self.states, self.inputs = signal_names("x", states or n), signal_names("u", inputs or m)

    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        return p["A"] @ x + p["B"] @ u
