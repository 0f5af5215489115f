"""The robots that a command can name."""

from followsuit.deploy.node import Node
from followsuit.deploy.robots.mujoco_arm import MujocoArm
from followsuit.deploy.robots.simulated import Simulated, SimulatedPlant
from followsuit.parameters import Array

KINDS: dict[str, type[Simulated]] = {"simulator": SimulatedPlant, "mujoco": MujocoArm}


def stand_in(node: Node, kind: str, state: Array | None = None) -> Simulated | None:
    """A simulated robot for a follower. The leader has none."""
    return KINDS[kind](node, state) if node.agent else None
