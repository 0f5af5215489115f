"""The columns of a file of poses: a position, with roll, pitch and yaw or with a quaternion."""

import math
import re
from collections.abc import Mapping, Sequence

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.logs.samples import Samples
from followsuit.plants.rigid.rotations import angles_of, from_quaternion
from followsuit.plants.tool import POSE
from followsuit.scenario.path_columns import Named
from followsuit.scenario.path_signals import Signals
from followsuit.sheets.sheet import Sheet

QUATERNION = ("qx", "qy", "qz", "qw")
ANGLES = Signals(POSE, {}, (), (3, 4, 5), (3, 4, 5))
_ROS = re.compile(r"(?:(position|translation)|orientation|rotation|quaternion|quat)[._/]?([xyzw])$")


def pose_columns(sheet: Sheet, named: Named | None) -> tuple[Signals, Named | None]:
    """What the file gives of a pose, and in which columns if the titles are those of a ROS message."""
    found = {
        (match[1] is None) * "q" + match[2]: match.string
        for match in filter(None, map(_ROS.search, sheet.header))
    }
    if named is None and set(found) == {*POSE[:3], *QUATERNION}:
        named = found
    titles = list(named if isinstance(named, Mapping) else () if named else sheet.header)
    if "qw" in titles or (isinstance(named, Sequence) and len(named) == 8):
        return Signals((*POSE[:3], *QUATERNION), {}), named
    given = tuple(name for name in POSE if name in titles)
    return Signals(given if len(given) > 1 and len(titles) <= len(given) + 1 else POSE, {}), named


def as_poses(sheet: Sheet, samples: Samples, names: Sequence[str]) -> Samples:
    """The samples of these signals as whole poses. What is left out is zero."""
    given = dict(zip(names, samples.values.T, strict=True))
    if "qw" in given:
        given |= zip(POSE[3:], _angles(sheet, np.array([given[name] for name in QUATERNION])), strict=True)
    elif any(np.abs(given.get(name, 0)).max() > 2 * math.tau for name in POSE[3:]) and not any(sheet.units):
        sheet.refuse("has angles that may not be in radians", 'Head each with its unit, like "yaw (deg)".')
    values = np.column_stack([given.get(name, 0 * samples.times) for name in POSE])
    return samples._replace(values=values)


def _angles(sheet: Sheet, quaternions: np.ndarray) -> np.ndarray:
    """(3, time), with no jumps."""
    if (np.abs(np.linalg.norm(quaternions, axis=0) - 1) > 0.05).any():
        sheet.refuse("has a quaternion whose length is not 1", "Check the columns qx, qy, qz and qw.")
    q, near = SX.sym("q", 4), SX.sym("near", 3)
    following = ca.Function("angles", [near, q], [angles_of(from_quaternion(q), near)])
    return following.mapaccum(quaternions.shape[1])(np.zeros(3), quaternions).full()
