"""How close arms come to each other, to the object that they carry, and to the floor."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.carrying.shapes import ConvexShape, shapes_of
from followsuit.engine.points import Points
from followsuit.engine.tape import column, stack
from followsuit.parameters import Array, Indices
from followsuit.plants.arm import Arm
from followsuit.plants.rigid.body import BASE
from followsuit.plants.tool import Tool

ACCURACY = 1e-5
"""Of `distances`, in metres."""
_MOST_STEPS = 40
STRIDE = 0.015
"""Clearance is looked at whenever some joint has moved this far (rad or m)."""
_AT_ONCE = 200_000
"""Pairs of shapes, over all the times in one batch."""


def distances(
    support: Callable[[Indices, Array], Array], start: Array, wanted: Callable[[Indices, Array, Array], Array]
) -> Array:
    """The distance from the origin to each of many convex sets, or zero if it is inside.

    The method is Gilbert, Johnson and Keerthi's.
    For two hulls, the set is that of the differences of their points. `support(sets, directions)` gives
    each set's farthest point in a direction, and `start` has a point of each. `wanted(sets, least, most)`
    says which are still of interest, given bounds on their distances. The others keep their upper bounds.
    """
    found, active = np.linalg.norm(start, axis=1), np.arange(len(start))
    nearest, simplex = start, np.repeat(start[:, None], 3, axis=1)
    for _ in range(_MOST_STEPS):
        new, most = support(active, -nearest), found[active]
        least = np.einsum("ij,ij->i", new, nearest) / np.maximum(most, 1e-30)
        going = (most - np.maximum(least, 0) > ACCURACY) & wanted(active, least, most)
        if not going.any():
            break
        active = active[going]
        nearest, simplex = _nearest(new[going], simplex[going])
        found[active] = np.linalg.norm(nearest, axis=1)
    return found


def _nearest(new: Array, old: Array) -> tuple[Array, Array]:
    """The point nearest to the origin among the faces that have the `new` corner, and that face's corners."""
    nearest, simplex, edges = new.copy(), np.repeat(new[:, None], 3, axis=1), old - new[:, None]
    least = np.einsum("ij,ij->i", new, new)
    products, towards = edges @ edges.transpose(0, 2, 1), -edges @ new[..., None]
    products += 1e-14 * np.eye(3)
    for size in (1, 2, 3):
        for face in map(list, combinations(range(3), size)):
            shares = np.linalg.solve(products[:, face][:, :, face], towards[:, face])[..., 0]
            point = new + np.einsum("ik,ikj->ij", shares, edges[:, face])
            square = np.einsum("ij,ij->i", point, point)
            better = (shares > 0).all(axis=1) & (shares.sum(axis=1) <= 1) & (square < least * (1 - 1e-9))
            nearest[better], least[better] = point[better], square[better]
            if size < 3:  # Within a tetrahedron, the search is over.
                simplex[better, 1:] = old[better][:, [face[0], face[-1]]]
    return nearest, simplex


class Solid(NamedTuple):
    """Shapes in motion. `frames` (time, body, 3, 4) has the base last, and `name` is for messages."""

    name: str
    shapes: Sequence[ConvexShape]
    frames: Array


class Gaps(NamedTuple):
    """For each time, the least distance (m), and the two things between which it is."""

    distance: Array
    between: Array


def body_frames(arm: Arm, angles: Array) -> Array:
    """(time, body, 3, 4), from angles (joint, time). The base is the last body."""
    q = SX.sym("q", len(arm.joints))
    frames = Tool(arm, q, arm.constants()).frames
    values = stack(*(column(ca.horzcat(*frames[body])) for body in (*range(len(arm.bodies)), BASE)))
    return Points([q], values)(angles.shape[1], angles).T.reshape(angles.shape[1], -1, 3, 4)


def solid(arm: Arm, number: int, angles: Array) -> Solid:
    def named(shape: ConvexShape) -> ConvexShape:
        joint = shape.body != BASE and arm.joints[arm.bodies[shape.body].coordinate]
        return shape._replace(name=f"its {shape.name} after the joint {joint!r}" if joint else "its base")

    return Solid(f"arm {number}", [*map(named, shapes_of(arm)[0])], body_frames(arm, angles))


def moments_to_check(angles: Array, stride: float = STRIDE) -> Indices:
    """Of angles (joint, time): the first, the last, and one for each `stride` of motion."""
    travel = np.cumsum(np.abs(np.diff(angles, prepend=angles[:, :1])).max(axis=0))
    return np.union1d(np.unique(travel // stride, return_index=True)[1], len(travel) - 1)


def gaps(
    arm: Arm, own: Solid, others: Sequence[Solid], held: Solid, floor: tuple[Array, float] | None
) -> Gaps:
    """Of one arm. `floor` is the upward direction and the floor's height.

    The last two bodies may touch the object, since they hold it. The base and the first body may touch
    the floor.
    """
    hand = [arm.tool_body, arm.bodies[arm.tool_body].parent]
    hand += [index for index, body in enumerate(arm.bodies) if body.parent == arm.tool_body]
    found = [_apart(own._replace(shapes=[s for s in own.shapes if s.body not in hand]), held)]
    found += [_apart(own, other) for other in others]
    for shape in own.shapes if floor else ():
        if floor and shape.body != BASE and arm.bodies[shape.body].parent != BASE:
            heights = lowest(shape, own.frames, floor[0]) - floor[1]
            found.append(Gaps(heights, np.full(len(heights), f"the floor with {shape.name}", dtype=object)))
    return least(found)


def least(found: Sequence[Gaps]) -> Gaps:
    distance, between = map(np.array, zip(*found, strict=True))
    nearest = distance.argmin(axis=0), np.arange(distance.shape[1])
    return Gaps(distance[nearest], between[nearest])


def lowest(shape: ConvexShape, frames: Array, up: Array) -> Array:
    rows = up @ frames[:, shape.body]
    return (rows[:, :3] @ shape.points.T).min(axis=1) + rows[:, 3] - shape.radius


class _Hulls:
    """A solid's shapes as arrays. Each has as many points, by repeating some."""

    def __init__(self, solid: Solid, times: slice) -> None:
        most = max(len(shape.points) for shape in solid.shapes)
        self.points = np.array([np.resize(shape.points, (most, 3)) for shape in solid.shapes])
        frames = solid.frames[times][:, [shape.body for shape in solid.shapes]]
        self.turns, self.origins = frames[..., :3], frames[..., 3]
        middles = np.array([shape.points.mean(axis=0) for shape in solid.shapes])
        self.middles = np.einsum("tsij,sj->tsi", self.turns, middles) + self.origins
        self.radii = np.array([shape.radius for shape in solid.shapes])
        self.sizes = np.linalg.norm(self.points - middles[:, None], axis=2).max(axis=1)

    def farthest(self, time: Indices, shape: Indices, directions: Array) -> Array:
        R = self.turns[time, shape]
        chosen = (self.points[shape] @ (directions[:, None] @ R).transpose(0, 2, 1))[..., 0].argmax(axis=1)
        return np.einsum("kij,kj->ki", R, self.points[shape, chosen]) + self.origins[time, shape]


def _apart(own: Solid, other: Solid) -> Gaps:
    count, pairs = len(own.frames), len(own.shapes) * len(other.shapes)
    if not pairs:
        return Gaps(np.full(count, np.inf), np.full(count, "", dtype=object))
    step = max(1, _AT_ONCE // pairs)
    batches = (slice(start, start + step) for start in range(0, count, step))
    found = np.vstack([_all_pairs(_Hulls(own, times), _Hulls(other, times)) for times in batches])
    names = [
        f"{other.name}{b.name and f' at {b.name},'} with {a.name}" for a in own.shapes for b in other.shapes
    ]
    return Gaps(found.min(axis=1), np.array(names, dtype=object)[found.argmin(axis=1)])


def _all_pairs(first: _Hulls, second: _Hulls) -> Array:
    """(time, pair). Only the least distance at each time is exact, and the others may be too large."""
    apart, radii = first.middles[:, :, None] - second.middles[:, None], first.radii[:, None] + second.radii
    found = np.linalg.norm(apart, axis=3) - radii
    best = found.min(axis=(1, 2))
    time, a, b = np.nonzero(found - first.sizes[:, None] - second.sizes <= best[:, None, None])

    def support(k: Indices, directions: Array) -> Array:
        return first.farthest(time[k], a[k], directions) - second.farthest(time[k], b[k], -directions)

    def wanted(k: Indices, low: Array, high: Array) -> Array:
        np.minimum.at(best, time[k], high - radii[a[k], b[k]])
        return low - radii[a[k], b[k]] <= best[time[k]]

    found[time, a, b] = distances(support, apart[time, a, b], wanted) - radii[a, b]
    return found.reshape(len(found), -1)
