"""What must be known of a robot before it is sent torques."""

from followsuit.errors import ScenarioError
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant


def require_drive(model: Plant) -> None:
    """A URDF has no rotors, and gains that suit its bare links can make the real arm shake."""
    if isinstance(model, Arm) and model.urdf and not model.has_drive:
        raise ScenarioError(
            "plant.drive",
            "The arm's file leaves out its motors' rotors, and it is sent no torque until they are known.",
            "Set plant.drive = { rotor_inertia = [...] }, in kg m² for each joint: the motor's inertia"
            " times the gear ratio squared, or 0 for a direct drive. Or measure them: play the path that"
            " `followsuit identify SCENARIO` writes, identify its log, and set plant.identified.",
        )
