"""Where the object is when the grips close, with the arms at their starts."""

from collections.abc import Sequence

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.carrying.load import SharedLoad
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.rigid.frames import poses
from followsuit.plants.tool import Tool

MISFIT = 0.01, 0.05
"""How far a tool may be from its grip at the start: m, and rad."""
_LEVER = 0.2
"""Metres. In the fit, a turn counts as much as the motion that it gives at this distance."""


def closed_grips(
    arms: Sequence[Arm], starts: Sequence[Array], load: SharedLoad, near: Array
) -> tuple[Array, Array]:
    """The object's frame that fits the tools best, and the tools' frames in it, so that no grip is strained.

    What the tools leave open is as in the pose `near`.
    """
    tools = np.array([_tool_frame(arm, q) for arm, q in zip(arms, starts, strict=True)])
    here, there = tools[:, :3, 3], load.grips[:, :3, 3]
    match = (here - here.mean(axis=0)).T @ (there - there.mean(axis=0)) + 1e-9 * poses(near[None])[0, :3, :3]
    for arm, tool, grip in zip(arms, tools, load.grips, strict=True):
        match += arm.welded * _LEVER**2 * tool[:3, :3] @ grip[:3, :3].T
    U, _, V = np.linalg.svd(match)
    placed = np.eye(4)
    placed[:3, :3] = U @ np.diag([1, 1, np.linalg.det(U @ V)]) @ V
    placed[:3, 3] = here.mean(axis=0) - placed[:3, :3] @ there.mean(axis=0)
    return placed, np.linalg.solve(placed, tools)


def require_one_pose(arms: Sequence[Arm], starts: Sequence[Array], load: SharedLoad, near: Array) -> None:
    """Refuses starts at which the arms cannot all be holding the object."""
    closed = closed_grips(arms, starts, load, near)[1]
    apart = np.linalg.norm((closed - load.grips)[:, :3, 3], axis=1)
    turns = (
        np.linalg.norm((closed - load.grips)[:, :3, :3], axis=(1, 2)) / np.sqrt(2) * [a.welded for a in arms]
    )
    misfit = np.maximum(apart / MISFIT[0], turns / MISFIT[1])
    if misfit[worst := misfit.argmax()] > 1:
        cause = (
            f"At these angles the tools do not fit object.grips: that of arm {worst + 1} is "
            f"{1000 * apart[worst]:.3g} mm and {turns[worst]:.2g} rad from its grip."
        )
        raise ScenarioError(
            "agents.initial", cause, "Correct the grips or the bases, or remove agents.initial."
        )


def _tool_frame(arm: Arm, q: Array) -> Array:
    tool = Tool(arm, SX(q), arm.constants())
    return np.vstack([ca.evalf(ca.horzcat(tool.rotation, tool.position)).full(), [0, 0, 0, 1]])
