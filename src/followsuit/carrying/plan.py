"""Chooses where the arms start, and checks the whole path from there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followsuit.carrying.clearance import Gaps, Solid, gaps, least, lowest, moments_to_check, solid
from followsuit.carrying.shapes import ConvexShape
from followsuit.carrying.walk import STEP, PathProblem, Walk, Walker
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.rigid.frames import poses

MOST_STARTS = 6
"""That are tried for each arm."""
AMPLE = 0.015
"""With this much clearance (m), no further start is tried."""
MEASURING_STRIDE = 0.05
"""A run's clearance is measured whenever some joint has moved this far (rad or m)."""
RESTING = 0.002
"""An object may seem to sink so far (m) into the floor, since it may rest there."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What arms must keep clear of: the object's `shape`, and any floor, at a height along `up`."""

    shape: ConvexShape
    up: Array
    floor: float | None

    def held(self, pose: Array) -> Solid:
        """The object, at poses (6, time)."""
        return Solid("the object", [self.shape], poses(pose.T)[:, None, :3])

    def gaps(self, arm: Arm, own: Solid, others: Sequence[Solid], pose: Array) -> Gaps:
        return gaps(arm, own, others, self.held(pose), None if self.floor is None else (self.up, self.floor))

    def clearance(self, arms: Sequence[Arm], angles: Sequence[Array], pose: Array) -> Array:
        """(time,): the least distance of any arm at angles (joint, time), interpolated where little moves."""
        times = moments_to_check(np.vstack(angles), MEASURING_STRIDE)
        solids = [solid(arm, 0, own[:, times]) for arm, own in zip(arms, angles, strict=True)]
        found = least([self.gaps(arm, solids[k], solids[:k], pose[:, times]) for k, arm in enumerate(arms)])
        return np.interp(np.arange(pose.shape[1]), times, found.distance)


class CarryPlan(NamedTuple):
    """Each arm's angles at the start, the least clearance on the way, and any first problem."""

    starts: list[Array]
    clearance: float
    refusal: tuple[str, str, str] | None

    def require_sound(self) -> None:
        if self.refusal:
            raise ScenarioError(*self.refusal)


def plan(arms: Sequence[Arm], given: Sequence[Array] | None, path: Array, around: Surroundings) -> CarryPlan:
    """Each arm in turn takes the first of its starts from which it can follow, clear of the arms before it.

    `path` is as for a `Walker`. With `given` starts, there are no others.
    """
    walks, problems, clearance = list[Walk](), list[tuple[PathProblem, int]](), np.inf
    for index, arm in enumerate(arms):
        walker = Walker(arm, path)
        starts = [given[index]] if given else _postures(walker, index + 1, around.up)
        tried = []
        for start in starts[:MOST_STARTS]:
            walk = walker.walk(start)
            gap, touch = _touching(arms, [*walks, walk], around)
            tried.append((walk, gap, touch or walk.problem))
            if not tried[-1][2] and gap >= AMPLE:
                break
        walk, gap, problem = max(tried, key=lambda own: (own[2].time if own[2] else np.inf, round(own[1], 3)))
        walks.append(walk)
        problems += [(problem, index + 1)] if problem else []
        clearance = min(clearance, gap)
    refusal = _sinking(path[0], around)
    if problems and not refusal:
        problem, number = min(problems)
        refusal = "leader", f"At {problem.time:.3g} s, arm {number} {problem.cause}.", problem.fix
    return CarryPlan([walk.angles[:, 0] for walk in walks], clearance, refusal)


def _postures(walker: Walker, number: int, up: Array) -> list[Array]:
    found, nearest, miss = walker.reaching.postures(walker.path[0, :, 0], up)
    if found:
        return found
    arm = walker.arm
    free, (short,) = walker.reaching.solved(nearest[:, None], walker.path[0, :, :1], limited=False)
    stopped = np.flatnonzero(((nearest <= arm.limits.lower) | (nearest >= arm.limits.upper)) & (short < 1e-4))
    joint = stopped[0] if len(stopped) else walker.reaching.ease(free)[1][0]
    cause = (
        f"At 0 s, the grip of arm {number} is out of reach. The tool stays {miss:.2g} m or rad from it, "
        f"with the joint {arm.joints[joint]!r} at {'its limit' if len(stopped) else 'full stretch'}."
    )
    fix = "Check the leader's first pose, plant.base and the grip, which is the tool's frame in the object's."
    raise ScenarioError("object.grips", cause, fix)


def _touching(
    arms: Sequence[Arm], walks: Sequence[Walk], around: Surroundings
) -> tuple[float, PathProblem | None]:
    """The least clearance of the last arm, as far as all have walked, and where it first touches anything."""
    end = min(walk.angles.shape[1] for walk in walks)
    times = moments_to_check(np.vstack([*(walk.angles[:, :end] for walk in walks)]))
    *others, own = (solid(arms[k], k + 1, walk.angles[:, times]) for k, walk in enumerate(walks))
    found = around.gaps(arms[len(others)], own, others, walks[-1].poses[:, times])
    if (touches := found.distance <= 1e-4).any():
        first = touches.argmax()
        fix = "Change the path, the grips or the bases."
        if found.between[first].startswith("the floor"):
            fix = f"Raise the path. If the floor is not at {around.floor:g} m, set object.floor."
        return 0.0, PathProblem(STEP * times[first], f"would touch {found.between[first]}", fix)
    return float(found.distance.min()), None


def _sinking(path: Array, around: Surroundings) -> tuple[str, str, str] | None:
    if around.floor is None:
        return None
    heights = lowest(around.shape._replace(radius=0.0), around.held(path).frames, around.up)
    if not (below := heights < around.floor - RESTING).any():
        return None
    fix = f"Raise the path. If the floor is not at {around.floor:g} m, set object.floor."
    return (
        "leader",
        f"At {STEP * below.argmax():.3g} s, the object would touch the floor and go through it.",
        fix,
    )
