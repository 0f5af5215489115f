"""The `[plant]` tables of arms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.phrases import listing
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.drive import RIGID, Drive
from followsuit.plants.elastic_arm import driven
from followsuit.plants.joints import Limits, per_joint
from followsuit.plants.plant import Plant
from followsuit.plants.two_link import two_link
from followsuit.plants.urdf.assembly import urdf_arm
from followsuit.plants.urdf.meshes import read_with_hulls
from followsuit.plants.urdf.reading import read_robot
from followsuit.scenario.context import Context
from followsuit.scenario.tables.common_plant import PlantTable


class Payload(Options):
    """A point mass (kg) that the tool carries from `time` (s) on."""

    mass: NonNegativeFloat
    time: NonNegativeFloat = 0.0


class ArmTable(PlantTable):
    """The keys of every arm. Those that are per joint also take one number for all."""

    gravity: float = 9.81
    torque_limit: PositiveFloat | list[PositiveFloat] | None = None
    position_limits: list[tuple[float, float]] | None = None
    velocity_limit: PositiveFloat | list[PositiveFloat] | None = None
    acceleration_limit: PositiveFloat | list[PositiveFloat] | None = None
    viscous: NonNegativeFloat | list[NonNegativeFloat] = 0.0
    coulomb: NonNegativeFloat | list[NonNegativeFloat] = 0.0
    drive: Drive | None = Field(None, description="The rotors, and the gears' friction and springs.")
    payload: Payload | None = None
    base: list[float] | list[list[float]] | None = None

    def as_identified(self, plant: Plant, context: Context) -> Plant:
        """`equip` has done that, before it added drives and loads."""
        return plant

    def equip(self, arm: Arm, context: Context) -> Arm:
        if self.identified is not None:
            from followsuit.identification.model_file import with_saved_model

            arm = with_saved_model(arm, self.identified, context.read)
            if replaced := [key for key in RIGID if getattr(self.drive, key, None) is not None]:
                context.notes.append(f"plant.drive replaces the identified model's {listing(replaced)}.")
        if self.drive is not None:
            arm = driven(arm, self.drive)
        arm = arm.with_friction(self._per_joint("viscous", arm), self._per_joint("coulomb", arm))
        if self.torque_limit is not None and self.input_limit is not None:
            raise ScenarioError("plant.input_limit", "torque_limit says the same thing.", "Keep one of them.")
        torque = None if self.torque_limit is None else self._per_joint("torque_limit", arm)
        arm = arm.with_limits(self._limits(arm), torque=torque)
        if self.payload is not None:
            arm = arm.with_payload(self.payload.mass, self.payload.time)
        return arm if self.base is None else arm.mounted(self._bases(context))

    def _per_joint(self, key: str, arm: Arm) -> Array:
        return per_joint(getattr(self, key), len(arm.joints), f"plant.{key}")

    def _limits(self, arm: Arm) -> Limits:
        limits = arm.limits
        if self.position_limits is not None:
            key = "plant.position_limits"
            lower, upper = (
                per_joint([pair[end] for pair in self.position_limits], len(arm.joints), key)
                for end in (0, 1)
            )
            if (lower >= upper).any():
                joint = arm.joints[np.argmax(lower >= upper)]
                raise ScenarioError(key, f"The joint {joint!r} has no room to move.", "Write [lower, upper].")
            limits = replace(limits, lower=lower, upper=upper)
        if self.velocity_limit is not None:
            limits = replace(limits, velocity=self._per_joint("velocity_limit", arm))
        if self.acceleration_limit is not None:
            limits = replace(limits, acceleration=self._per_joint("acceleration_limit", arm))
        return limits

    def disturbed(self, plant: Plant) -> Sequence[str]:
        return require_arm(plant).joints

    def _bases(self, context: Context) -> list[list[float]]:
        poses = [row for row in self.base or [] if isinstance(row, list)] or [
            np.ravel(self.base or []).tolist()
        ]
        if len(poses) not in (1, context.agents) or any(len(row) not in (3, 6) for row in poses):
            raise ScenarioError(
                "plant.base",
                "A base is [x, y, z] or [x, y, z, roll, pitch, yaw].",
                f"Give one for all, or a row for each of the {context.agents} agents.",
            )
        return [[*row, 0.0, 0.0, 0.0][:6] for row in poses]


class TwoLinkTable(ArmTable):
    """The paper's planar arm: point masses (kg) at the ends of two links (m)."""

    kind: Literal["two-link"] = "two-link"
    masses: list[PositiveFloat] = Field(default=[1.0, 1.0], min_length=2, max_length=2)
    lengths: list[PositiveFloat] = Field(default=[1.0, 1.0], min_length=2, max_length=2)

    def equations(self, context: Context) -> Arm:
        return self.equip(two_link(self.masses, self.lengths, self.gravity), context)


class UrdfTable(ArmTable):
    """An arm from a URDF or MJCF file. `joints` names those that move, and `tool` the link with a payload."""

    kind: Literal["urdf"] = "urdf"
    file: str
    joints: list[str] | None = Field(default=None, min_length=1)
    tool: str | None = None

    def equations(self, context: Context) -> Arm:
        text = context.read("plant.file", self.file, read_with_hulls if context.holding else read_robot)
        gravity = self.gravity if "gravity" in self.model_fields_set else None
        arm = urdf_arm(text, self.joints, tool=self.tool, gravity=gravity)
        context.notes.extend(arm.notes)
        return self.equip(arm, context)


class MjcfTable(UrdfTable):
    """An arm from a MuJoCo model, with the same keys. A file's content decides how it is read."""

    kind: Literal["mjcf"] = "mjcf"  # type: ignore[assignment]
