"""Which joints of a URDF move, and with which of the arm's coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.phrases import suggest
from followsuit.plants.urdf.document import number, refusal
from followsuit.plants.urdf.tree import ONE_AXIS, Joint, Tree


class Position(NamedTuple):
    """A joint's position is multiplier * q[coordinate] + offset. It is locked if it has no coordinate."""

    coordinate: int | None
    multiplier: float
    offset: float


def free_joints(tree: Tree, chosen: Sequence[str] | None) -> list[Joint]:
    """The arm's coordinates, in order: those chosen, or else every joint that moves by itself."""
    movable = [name for name, joint in tree.joints.items() if joint.kind != "fixed" and not joint.mimics]
    names = list(movable if chosen is None else chosen)
    if not names:
        raise refusal("No joint moves.", "An arm needs a revolute, continuous or prismatic joint.")
    for index, name in enumerate(names):
        joint = tree.joints.get(name)
        if joint is None:
            cause, fix = f"The file has no joint {name!r}.", suggest(name, movable)
        elif joint.kind not in ONE_AXIS:
            cause, fix = f"The joint {name!r} is {joint.kind}.", "List only joints that move on one axis."
        elif joint.mimics:
            cause, fix = f"The joint {name!r} mimics {joint.mimics!r}.", "List only that one: both will move."
        elif name in names[:index]:
            cause, fix = f"The joint {name!r} is listed twice.", "List it once."
        else:
            continue
        raise ScenarioError("plant.joints", cause, fix)
    return [tree.joints[name] for name in names]


def positions(tree: Tree, free: Sequence[Joint]) -> dict[str, Position]:
    """The position of every joint, with chains of mimic joints resolved."""
    coordinates = {joint.name: index for index, joint in enumerate(free)}
    found = {name: _position(tree, joint, coordinates) for name, joint in tree.joints.items()}
    moving = sum(position.coordinate is not None for position in found.values())
    if moving > limits.JOINTS:
        cause = f"{moving} joints move, and the limit is {limits.JOINTS}."
        raise ScenarioError("plant.joints", cause, "List those of the arm: the rest are then locked.")
    return found


def _position(tree: Tree, joint: Joint, coordinates: dict[str, int]) -> Position:
    multiplier, offset = 1.0, 0.0
    for _ in range(limits.JOINTS):
        if not joint.mimics:
            return Position(coordinates.get(joint.name), multiplier, offset)
        if joint.mimics not in tree.joints:
            cause = f"The joint {joint.name!r} mimics {joint.mimics!r}, which the URDF does not have."
            raise refusal(cause, suggest(joint.mimics, tree.joints))
        offset += multiplier * number(joint.element, "mimic", "offset")
        multiplier *= number(joint.element, "mimic", "multiplier", 1.0)
        joint = tree.joints[joint.mimics]
    raise refusal(f"The joint {joint.name!r} mimics itself through others.", "Let one of them move freely.")
