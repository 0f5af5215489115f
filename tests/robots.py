"""Arms from the example-robot-data package."""

from importlib import metadata
from pathlib import Path

MOVING = {
    "ur5_robot": None,
    "panda": [f"panda_joint{joint}" for joint in range(1, 8)],
    "xarm7": None,
}
"""The three arms that the laws are tried on, with the joints that move."""


def robot_file(name: str) -> Path:
    files = metadata.files("example-robot-data") or []
    return next(Path(file.locate()) for file in files if file.name == f"{name}.urdf")
