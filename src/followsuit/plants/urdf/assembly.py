"""From a URDF's tree to an `Arm`: fixed and locked links merge into the body that carries them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import suggest
from followsuit.plants.arm import Arm
from followsuit.plants.joints import Limits
from followsuit.plants.rigid.body import BASE, Body, moved
from followsuit.plants.rigid.frames import joint_frame, motion, without_rounding
from followsuit.plants.urdf.document import amount, attribute, refusal
from followsuit.plants.urdf.positions import Position, free_joints, positions
from followsuit.plants.urdf.tree import Joint, Tree, read_tree


class Place(NamedTuple):
    """The body that carries a link, and the link's pose in the base's frame at zero angles."""

    body: int
    pose: Array


def urdf_arm(
    text: str, joints: Sequence[str] | None = None, *, tool: str | None = None, gravity: float | None = None
) -> Arm:
    """The arm that a URDF's text describes, with its root link fixed and gravity (m/s²) along -z.

    `joints` names those that move, in order; the rest are locked at zero. `tool` is a link, by default
    the farthest of those that the last joint carries rigidly. The default gravity is the file's, or 9.81.
    """
    return _assemble(text, None if joints is None else tuple(joints), tool, gravity)


def link_frames(text: str, joints: Sequence[str]) -> dict[str, Place]:
    """For each link of `urdf_arm`, its body and its pose in that body's frame."""
    tree = read_tree(text)
    moving, places = _place_links(tree, positions(tree, free_joints(tree, tuple(joints))))
    frames = _frames(moving, places)
    return {link: Place(body, np.linalg.inv(frames[body]) @ pose) for link, (body, pose) in places.items()}


@lru_cache(maxsize=16)
def _assemble(text: str, chosen: tuple[str, ...] | None, tool: str | None, gravity: float | None) -> Arm:
    tree = read_tree(text)
    free = free_joints(tree, chosen)
    position = positions(tree, free)
    moving, places = _place_links(tree, position)
    frames = _frames(moving, places)

    local = {link: np.linalg.solve(frames[body], pose) for link, (body, pose) in places.items()}
    moments = np.zeros((len(moving), 10))
    for link, place in places.items():
        if place.body != BASE:
            moments[place.body] += moved(tree.moments(link), local[link][:3, :3], local[link][:3, 3])

    bodies, origins = [], []
    armature, damping, friction = np.zeros((3, len(free)))
    for index, joint in enumerate(moving):
        parent = places[joint.parent].body
        step = np.linalg.inv(frames[parent]) @ frames[index]
        body = _body(joint, position[joint.name], parent, step)
        _require_modelled(joint)
        armature[body.coordinate] += body.multiplier**2 * amount(joint.element, "dynamics", "armature")
        damping[body.coordinate] += body.multiplier**2 * amount(joint.element, "dynamics", "damping")
        friction[body.coordinate] += abs(body.multiplier) * amount(joint.element, "dynamics", "friction")
        bodies.append(body)
        origins.append(without_rounding(step[:3, 3]))

    tool = _tool(tool, free, places)
    lower, upper = np.transpose([joint.travel for joint in free])
    velocity = np.array([joint.largest("velocity") for joint in free])
    acceleration = np.array([min(map(joint.largest, ("acceleration", "deceleration"))) for joint in free])
    arm = Arm(
        joints=[joint.name for joint in free],
        bodies=bodies,
        origins=origins,
        moments=np.where(np.abs(moments) > 1e-15 * np.abs(moments).max(1, keepdims=True), moments, 0.0),
        gravity=tree.gravity if gravity is None else (0.0, 0.0, -gravity),
        tool=(places[tool].body, without_rounding(local[tool][:3, 3])),
        rotor_inertia=armature,
        viscous=damping,
        coulomb=friction,
        torque_limit=[joint.largest("effort") for joint in free],
        limits=Limits(lower, upper, velocity, acceleration),
    )
    arm.has_drive = bool(armature.all())
    arm.tool_rotation = tuple(map(tuple, without_rounding(local[tool][:3, :3]).tolist()))
    arm.urdf, arm.notes = text, tree.notes
    arm.continuous = tuple(index for index, joint in enumerate(free) if joint.kind == "continuous")
    if not moments.any():
        raise refusal(
            "The file gives no inertia for any link that moves: it describes only the arm's geometry.",
            "Use the maker's file for simulation, or give each link an <inertial> block.",
        )
    _require_inertia(arm, free)
    return arm


def _place_links(tree: Tree, position: dict[str, Position]) -> tuple[list[Joint], dict[str, Place]]:
    moving: list[Joint] = []
    places = {tree.root: Place(BASE, np.eye(4))}
    for joint in tree.joints.values():
        body, pose = places[joint.parent]
        pose = pose @ joint.origin
        if position[joint.name].offset:
            pose = pose @ motion(joint.axis, position[joint.name].offset, slides=joint.kind == "prismatic")
        if position[joint.name].coordinate is not None:
            body = len(moving)
            moving.append(joint)
        places[joint.child] = Place(body, pose)
    return moving, places


def _frames(moving: list[Joint], places: dict[str, Place]) -> dict[int, Array]:
    parents = [places[joint.parent].body for joint in moving]
    poses = [places[joint.child].pose for joint in moving]
    lines = [(pose[:3, 3], pose[:3, :3] @ joint.axis) for joint, pose in zip(moving, poses, strict=True)]
    frames = {BASE: np.eye(4)}
    for index, parent in enumerate(parents):
        child = lines[parents.index(index)] if index in parents else None
        frames[index] = joint_frame(lines[index], frames[parent], child)
    return frames


def _body(joint: Joint, position: Position, parent: int, step: Array) -> Body:
    """A revolute joint's angle absorbs the part of the fixed rotation that is about its own axis."""
    assert position.coordinate is not None
    slides = joint.kind == "prismatic"
    sine, cosine = without_rounding([-step[0, 1], step[0, 0]])
    angle = 0.0 if slides else float(without_rounding(np.arctan2(sine, cosine)))
    rotation = without_rounding((step @ motion(np.eye(3)[2], -angle))[:3, :3])
    rows = tuple(map(tuple, rotation.tolist()))
    return Body(parent, position.coordinate, rows, position.multiplier, angle, slides)


def _tool(link: str | None, free: list[Joint], places: dict[str, Place]) -> str:
    if link is None:
        last = places[free[-1].child]
        carried = [name for name, place in reversed(places.items()) if place.body == last.body]
        return max(carried, key=lambda name: float(np.linalg.norm((places[name].pose - last.pose)[:3, 3])))
    if link not in places:
        raise ScenarioError("plant.tool", f"The file has no link {link!r}.", suggest(link, places))
    if places[link].body == BASE:
        raise ScenarioError("plant.tool", f"No joint moves the link {link!r}.", "Name one at the arm's end.")
    return link


def _require_modelled(joint: Joint) -> None:
    if what := attribute(joint.element, "unmodelled", "what"):
        raise refusal(
            f"The joint {joint.name!r} has {what}, which an arm here cannot have.",
            "Remove that, or lock the joint by listing the others in plant.joints.",
        )


def _require_inertia(arm: Arm, free: list[Joint]) -> None:
    """Every motion must move some mass. The pose is arbitrary, to stay clear of special ones."""
    p = arm.constants()
    D = ca.evalf(arm.posture(ca.SX(np.cos(1.0 + np.arange(len(free)))), p).inertia(p["moments"])).full()
    sizes, motions = np.linalg.eigh(np.nan_to_num(D))
    if sizes[0] <= 1e-14 * sizes[-1]:
        joint = free[np.abs(motions[:, 0]).argmax()]
        raise refusal(
            f"The link {joint.child!r} has no positive inertia for the joint {joint.name!r} to move.",
            "Give it an <inertial> block, or lock the joint by listing the others in plant.joints.",
        )
