"""What stands between a joint's torque and its link: the rotor, the gear's friction and the gear's spring."""

from collections.abc import Mapping
from typing import Self, TypeAlias

import casadi as ca
import numpy as np
from casadi import SX
from pydantic import Field, NonNegativeFloat, PositiveFloat

from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.plants.joints import per_joint
from followsuit.plants.plant import Symbols

Amounts: TypeAlias = NonNegativeFloat | list[NonNegativeFloat]

RIGID = ("rotor_inertia", "viscous", "coulomb")
"""The parameters that every arm has. With springs, it also has `stiffness` and `spring_damping`."""
ROTOR_LABELS = ("motor", "dmotor")
"""Of the rotors' angles and speeds, where there are springs."""


class Drive(Options):
    """At the joint, after the gear. Each is a number, or one per joint. What is left out stays the file's."""

    rotor_inertia: Amounts | None = Field(
        None, description="kg m²: the motor's, times the gear ratio squared."
    )
    coulomb: Amounts | None = Field(None, description="N m.")
    viscous: Amounts | None = Field(None, description="N m s/rad.")
    stiffness: PositiveFloat | list[PositiveFloat] | None = Field(
        None, description="N m/rad. Default: rigid."
    )
    damping_ratio: Amounts = Field(0.03, description="Of the rotor on its spring, with the link held still.")

    @classmethod
    def of(cls, values: Mapping[str, Array]) -> Self:
        return cls.model_validate({name: value.tolist() for name, value in values.items()})

    def parameters(self, joints: tuple[str, ...], rotor_inertia: Array) -> dict[str, Array]:
        """The parameters that this drive sets, on an arm whose rotors have `rotor_inertia` so far."""
        found = {
            key: per_joint(value, len(joints), f"plant.drive.{key}")
            for key, value in self
            if value is not None
        }
        ratio, rotors = found.pop("damping_ratio"), found.get("rotor_inertia", rotor_inertia)
        if "stiffness" not in found:
            return found
        if not rotors.all():
            cause = f"The joint {joints[rotors.argmin()]!r} has a spring, but no rotor behind it."
            fix = "Give every joint a rotor_inertia above 0, or remove stiffness."
            raise ScenarioError("plant.drive.rotor_inertia", cause, fix)
        return found | {"spring_damping": 2 * ratio * np.sqrt(found["stiffness"] * rotors)}


def friction(speed: SX, p: Symbols) -> SX:
    """The torque that the gears take at this speed of the rotors."""
    return p["viscous"] * speed + p["coulomb"] * ca.sign(speed)


def spring(twist: SX, twist_rate: SX, p: Symbols) -> SX:
    """The torque that reaches the links when the rotors are `twist` ahead of them."""
    return p["stiffness"] * twist + p["spring_damping"] * twist_rate
