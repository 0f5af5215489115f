"""Numbers that enter a kernel as inputs, so that changing them does not recompile it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Progress: TypeAlias = Callable[[str, float], None]
"""Called now and then with what is being done and the share of it that is finished."""


@dataclass(frozen=True, eq=False)
class PerAgent:
    """Gives each agent its own value of a parameter, as in `PerAgent([1.0, 1.5, 2.0])`.

    The first axis of `values` runs over the agents. Without this wrapper, an array is one vector or matrix
    that all agents share.
    """

    values: ArrayLike


Parameters: TypeAlias = Mapping[str, ArrayLike | PerAgent]
"""Each a number, a vector or a matrix. A kernel sees a CasADi scalar, column or matrix."""


def rows(value: ArrayLike | PerAgent) -> Array:
    """The value with a leading axis: one row per agent, or a single row if it is shared."""
    if isinstance(value, PerAgent):
        return np.asarray(value.values, dtype=float)
    return np.asarray(value, dtype=float)[None]


def select(parameters: Parameters, agents: Indices) -> Parameters:
    """The parameters of some of the agents, counted from zero."""
    return {
        name: PerAgent(rows(value)[agents]) if isinstance(value, PerAgent) else value
        for name, value in parameters.items()
    }
