"""What an arm has for each joint: limits, and the values of options."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from followsuit.errors import ScenarioError
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class Limits:
    """What each joint's reference must keep within, in rad or m, and s. Infinite where there is no limit."""

    lower: Array
    upper: Array
    velocity: Array
    acceleration: Array

    @classmethod
    def none(cls, joints: int) -> "Limits":
        endless = np.full(joints, np.inf)
        return cls(-endless, endless, endless, endless)

    @property
    def travel(self) -> tuple[Array, Array]:
        """The middle and the half-width of each joint's travel, of which one turn is enough."""
        half = np.minimum((self.upper - self.lower) / 2, np.pi)
        return np.clip(0.0, self.lower + half, self.upper - half), half


def per_joint(value: ArrayLike, joints: int, key: str) -> Array:
    """(joint,), from one number for all joints or a list with one for each."""
    if np.shape(value) not in ((), (joints,)):
        cause = f"It has {np.size(value)} entries, but the arm has {joints} joints."
        raise ScenarioError(key, cause, "Give one for each joint.")
    return np.full(joints, value, dtype=float)
