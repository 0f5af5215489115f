"""The `[object]` table."""

from itertools import combinations
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from followsuit.carrying.load import SharedLoad
from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.phrases import count
from followsuit.plants.rigid.frames import poses
from followsuit.scenario.arrays import array

THICKNESS = 0.04
"""Metres. An object of no given size is taken to be this thick round its grips."""
_LARGEST = 1e9
Amount = Annotated[NonNegativeFloat, Field(le=_LARGEST)]
Size = Annotated[PositiveFloat, Field(le=_LARGEST)]


class BelievedObject(Options):
    """The keys of the object that the arms believe to be otherwise."""

    mass: Amount | None = None
    inertia: list[float] | list[list[float]] | None = None
    grips: list[list[float]] | None = None


class CarriedTable(Options):
    """A rigid body that the arms carry. Its frame is at its centre of mass."""

    mass: Amount = Field(0.0, description="kg.")
    inertia: list[float] | list[list[float]] | None = Field(
        None, description="kg m²: three principal moments, or a matrix. Default: that of a solid box."
    )
    grips: list[list[float]] = Field(
        description="For each agent [x, y, z, roll, pitch, yaw]: the frame of its tool in the object's frame."
    )
    size: Annotated[list[Size], Field(min_length=3, max_length=3)] | None = Field(
        None, description="The edges (m) of a box round it, which the arms keep clear of."
    )
    stiffness: Size | Annotated[list[Size], Field(min_length=2, max_length=2)] = Field(
        2e5,
        description="Of each grip: N/m, or [N/m, N m/rad]. The second is by default 0.01 m² times the first.",
    )
    shares: list[Size] | None = Field(
        None, description="How much of the load each arm bears. Default: the sum of its torque limits."
    )
    floor: Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)] | None = Field(
        None, description="Its height (m). Default: zero, or that of the lowest base if lower."
    )
    model: BelievedObject | None = Field(None, description="What the arms believe: the keys that differ.")

    @property
    def springs(self) -> Array:
        given = self.stiffness
        return np.array(given if isinstance(given, list) else [given, 0.01 * given])

    def box(self, grips: Array) -> Array:
        """Its lowest and its highest corner."""
        if self.size:
            return np.outer([-0.5, 0.5], self.size)
        points = np.vstack([grips[:, :3, 3], np.zeros(3)])
        low, high = points.min(axis=0), points.max(axis=0)
        return (low + high + np.outer([-1, 1], np.maximum(high - low, THICKNESS))) / 2

    def load(self, agents: int, believed: bool = False) -> SharedLoad:
        told = self.model.model_dump(exclude_none=True) if believed and self.model else {}
        own = self.model_copy(update=told)
        key = {name: f"object.{'model.' * (name in told)}{name}" for name in ("grips", "inertia")}
        grips = _grips(own.grips, agents, key["grips"])
        if own.inertia is None:
            squares = np.ptp(own.box(grips), axis=0) ** 2
            return SharedLoad(own.mass, own.mass / 12 * np.diag(squares.sum() - squares), grips)
        return SharedLoad(own.mass, _inertia(array(own.inertia, key["inertia"]), key["inertia"]), grips)


def _grips(rows: list[list[float]], agents: int, key: str) -> Array:
    if len(rows) != agents:
        cause = f"It has {count(len(rows), 'row')} for {count(agents, 'agent')}."
        raise ScenarioError(key, cause, "Give each agent a row [x, y, z, roll, pitch, yaw].")
    for arm, row in enumerate(rows, 1):
        if len(row) not in (3, 6):
            cause = f"The grip of arm {arm} has {count(len(row), 'number')}."
            raise ScenarioError(key, cause, "Write it as [x, y, z, roll, pitch, yaw].")
        if max(map(abs, row[3:]), default=0) > 7:
            cause = f"The grip of arm {arm} has the angles {row[3:]}, which look like degrees."
            raise ScenarioError(key, cause, "Write them in radians.")
        if max(map(abs, row[:3])) > 50:
            cause = f"The grip of arm {arm} is at {row[:3]}, which looks like millimetres."
            raise ScenarioError(key, cause, "Write it in metres.")
    grips = poses(np.array([[*row, 0.0, 0.0, 0.0][:6] for row in rows]))
    for a, b in combinations(range(agents), 2):
        if np.linalg.norm(grips[a, :3, 3] - grips[b, :3, 3]) < 1e-3:
            cause = f"The grips of arms {a + 1} and {b + 1} are at the same place."
            raise ScenarioError(key, cause, "Give each tool's own place, from the object's centre of mass.")
    return grips


def _inertia(given: Array, key: str) -> Array:
    inertia = np.diag(given) if given.shape == (3,) else given
    if inertia.shape != (3, 3) or np.abs(inertia).max() > _LARGEST:
        raise ScenarioError(
            key, "It is no inertia.", "Give three principal moments (kg m²), or a 3 by 3 matrix."
        )
    if not np.allclose(inertia, inertia.T) or np.linalg.eigvalsh(inertia)[0] < -1e-12:
        raise ScenarioError(key, "No body has this inertia.", "Make it symmetric, with no negative moment.")
    return inertia
