"""Options that have a value for each joint."""

import numpy as np
from numpy.typing import ArrayLike

from followsuit.errors import ScenarioError
from followsuit.parameters import Array


def per_joint(value: ArrayLike, joints: int, key: str) -> Array:
    """(joint,), from one number for all joints or a list with one for each."""
    if np.shape(value) not in ((), (joints,)):
        cause = f"It has {np.size(value)} entries, but the arm has {joints} joints."
        raise ScenarioError(key, cause, "Give one for each joint.")
    return np.full(joints, value, dtype=float)
