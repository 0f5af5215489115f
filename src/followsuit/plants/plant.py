"""What every plant provides."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self, TypeAlias

from casadi import SX

from followsuit.parameters import Indices, Parameters, select

Symbols: TypeAlias = Mapping[str, SX]


class Plant(ABC):
    """One agent's equations x' = dynamics(t, x, u, p), on CasADi columns.

    `p` has a symbol for each of `parameters`. An entry that is zero for every agent is a constant
    instead, so that unused terms cost nothing.
    """

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    parameters: Parameters

    @abstractmethod
    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        """The true rate of the state. Write friction with `sign`: the integrator resolves sticking."""

    def model(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        """The rate as a controller knows it."""
        return self.dynamics(t, x, u, p)

    def input_limit(self, p: Symbols) -> SX | None:
        """The largest magnitude of each input (inf for none), if the plant has limits."""
        return None

    def tool(self, x: SX, p: Symbols) -> SX | None:
        """A point in a frame that all agents share, if they work on one object: see `tool_drift`."""
        return None

    @property
    def tracked(self) -> int:
        """How many of the leading states count in the tracking error."""
        return len(self.states)

    def select(self, agents: Indices) -> Self:
        """The same plant, with the parameters of these agents only."""
        chosen = copy.copy(self)
        chosen.parameters = select(self.parameters, agents)
        return chosen
