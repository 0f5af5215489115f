"""An arm's links as convex shapes: its URDF's collision shapes, or else capsules."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import listing
from followsuit.plants.arm import Arm
from followsuit.plants.urdf.assembly import link_frames
from followsuit.plants.urdf.document import number, numbers, parse
from followsuit.plants.urdf.meshes import TAG
from followsuit.plants.urdf.tree import origin

CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
"""Of a unit box."""
THICKNESS = 0.04
"""A capsule's radius, as a share of the arm's length."""
_SIDES = 24
"""Of the prism round a cylinder."""


class ConvexShape(NamedTuple):
    """All within `radius` of the convex hull of `points`, which are in the frame of an arm's `body`."""

    body: int
    points: Array
    radius: float
    name: str


def shapes_of(arm: Arm) -> tuple[list[ConvexShape], str]:
    """Also a phrase that says where they come from."""
    read, unread = _from_urdf(arm.urdf, arm.joints) if arm.urdf else ((), ())
    bare = [body for body in range(len(arm.bodies)) if body in unread or all(s.body != body for s in read)]
    added = [shape for shape in capsules(arm) if shape.body in bare]
    if not added:
        return list(read), "the URDF's collision shapes"
    capsule = f"capsules of radius {added[0].radius:.2g} m round the links"
    joints = listing(dict.fromkeys(arm.joints[arm.bodies[body].coordinate] for body in bare))
    return [*read, *added], f"the URDF's collision shapes, and {capsule} of {joints}" if read else capsule


def capsules(arm: Arm) -> list[ConvexShape]:
    """From each body's origin to those of its children, and to the tool."""
    ends = [*zip((body.parent for body in arm.bodies), arm.value("origins"), strict=True)]
    ends += [(arm.tool_body, arm.value("tool"))]
    ends += [
        (body, np.zeros(3)) for body in range(len(arm.bodies)) if all(body != owner for owner, _ in ends)
    ]
    radius = THICKNESS * float(sum(np.linalg.norm(end) for _, end in ends))
    return [ConvexShape(body, np.array([0 * end, end]), radius, "link") for body, end in ends]


@lru_cache(maxsize=16)
def _from_urdf(text: str, joints: tuple[str, ...]) -> tuple[tuple[ConvexShape, ...], tuple[int, ...]]:
    """The shapes that can be read, and the bodies that have one that cannot."""
    robot, frames, shapes, unread = parse(text), link_frames(text, joints), [], []
    hulls = {hull.get("filename"): hull.get("points", "") for hull in robot.findall(TAG)}
    for link in robot.findall("link"):
        body, frame = frames[link.get("name", "")]
        for collision in link.findall("collision"):
            try:
                [(points, radius)] = _geometry(collision, hulls)
                placed = frame @ origin(collision, "origin")
            except (ScenarioError, ValueError):
                unread.append(body)
                continue
            points = points @ placed[:3, :3].T + placed[:3, 3]
            shapes.append(ConvexShape(body, points, radius, f"link {link.get('name')!r}"))
    return tuple(shapes), tuple(unread)


def _geometry(collision: Element, hulls: dict[str | None, str]) -> Iterator[tuple[Array, float]]:
    for part in collision.findall("geometry/*"):
        path = f"geometry/{part.tag}"
        radius, length = (abs(number(collision, path, name)) for name in ("radius", "length"))
        ends = np.outer([-0.5, 0.5], [0, 0, length])
        if part.tag == "box":
            yield CORNERS * numbers(collision, path, "size", (0.0, 0.0, 0.0)), 0.0
        elif part.tag in ("sphere", "capsule"):
            yield ends, radius
        elif part.tag == "cylinder":
            turns = np.arange(_SIDES) * 2 * np.pi / _SIDES
            ring = (
                np.column_stack([np.cos(turns), np.sin(turns), 0 * turns]) * radius / np.cos(np.pi / _SIDES)
            )
            yield (ends[:, None] + ring).reshape(-1, 3), 0.0
        elif points := hulls.get(part.get("filename", "")):
            scale = numbers(collision, path, "scale", (1.0, 1.0, 1.0))
            yield np.array(points.split(), dtype=float).reshape(-1, 3) * scale, 0.0
