"""The section on a carried object: the scene in three dimensions, and its error, squeeze and clearance."""

from functools import partial

import numpy as np

from followsuit.carrying.carried import Carried
from followsuit.carrying.clearance import body_frames
from followsuit.carrying.shapes import CORNERS, capsules
from followsuit.display import style
from followsuit.display.chart import TIME, Axis, Chart, Line
from followsuit.display.picture import Panel, grid
from followsuit.parameters import Array, Indices
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.rigid.body import BASE
from followsuit.plants.rigid.frames import poses
from followsuit.report.section import Animation, Section
from followsuit.results import pictures
from followsuit.results.result import Result
from followsuit.results.signals import Signal
from followsuit.simulation.system import System

MOST_FRAMES, BUDGET = 400, 15_000
"""The second is of points in all frames together, which bounds the size of the page."""


def section(result: Result, system: System, carried: Carried) -> Section:
    # A run whose arms are simulated apart has no object of its own.
    pose = result.signals.get("object_pose", result.outputs)[0]
    wanted = result.leader if result.record.reference is None else result.record.reference[0]
    error = 1000 * np.linalg.norm(carried.followed @ (pose - wanted)[:3], axis=0)
    panels: list[Panel] = [partial(_single, result, "Object error", "mm", error)]
    if "squeeze" in result.signals:
        panels.append(
            partial(pictures.time_chart, result, Signal("Squeeze", result.signals["squeeze"][:, 0], "N"))
        )
    if "clearance" in result.signals:
        panels.append(partial(_single, result, "Clearance", "m", result.signals["clearance"][0, 0]))
    caption = (
        "The object's distance from its path, the force that each arm gives beyond its share, "
        "and the least distance from any arm to another, to the object or to the floor."
    )
    return Section(
        "Carrying", [_scene(result, system, carried, pose, wanted), grid("carrying", caption, panels)]
    )


def _single(result: Result, title: str, unit: str, values: Array) -> Chart:
    return Chart(title, [Line(result.time, values, style.INK)], TIME, Axis(unit))


def _scene(result: Result, system: System, carried: Carried, pose: Array, wanted: Array) -> Animation:
    arms = [require_arm(system.plant_of(agent + 1)) for agent in range(system.graph.agents)]
    count = min(len(result.time), MOST_FRAMES, BUDGET // (8 + sum(len(arm.bodies) + 2 for arm in arms)))
    frames = np.linspace(0, len(result.time) - 1, count).round().astype(np.intp)
    up = carried.surroundings.up
    axes = np.linalg.svd(up[None])[2][1:] if abs(up[0]) > 0.9 else np.array([[1.0, 0, 0] - up[0] * up] * 2)
    axes = (
        np.array([axes[0], np.cross(up, axes[0]), up])
        / np.linalg.norm([axes[0], axes[0], up], axis=1)[:, None]
    )

    def shown(points: Array) -> list:
        """In tenths of a millimetre, with the third axis upwards."""
        return np.rint(1e4 * points @ axes.T).astype(int).reshape(len(points), -1).tolist()

    placed = poses(pose[:, frames].T)
    box = carried.size.mean(axis=0) + CORNERS * np.ptp(carried.size, axis=0)
    data = {
        "time": [float(f"{t:.6g}") for t in result.time[frames]],
        "arms": [
            {
                "points": shown(_chain(arm, result.states[agent], frames)),
                "radius": 1e4 * capsules(arm)[0].radius,
                "colour": style.colour(agent),
            }
            for agent, arm in enumerate(arms)
        ],
        "box": shown(box @ placed[:, :3, :3].transpose(0, 2, 1) + placed[:, None, :3, 3]),
        "path": shown(wanted[:3, frames].T),
        "floor": None if carried.surroundings.floor is None else 1e4 * carried.surroundings.floor,
    }
    caption = (
        "The arms, the object and the path of its centre. Drag the view, or use the arrow keys, to turn it."
    )
    return Animation(caption, data, player="scene")


def _chain(arm: Arm, states: Array, frames: Indices) -> Array:
    """(frame, point, 3): the base, the joints on the way to the tool, and the tool."""
    placed, body = body_frames(arm, states[: len(arm.joints), frames]), arm.tool_body
    points = [placed[:, body] @ np.append(arm.value("tool"), 1)]
    while body != BASE:
        points.append(placed[:, body, :, 3])
        body = arm.bodies[body].parent
    return np.stack([placed[:, BASE, :, 3], *reversed(points)], axis=1)
