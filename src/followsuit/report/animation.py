"""What the report's player shows: arms as chains of links, and other agents as points with trails."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import casadi as ca
import numpy as np

from followsuit.display import style
from followsuit.display.traces import MOST_LINES
from followsuit.engine.points import Points
from followsuit.parameters import Array, Indices
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.plant import Plant
from followsuit.plants.rigid.body import BASE
from followsuit.report.section import Animation
from followsuit.results import signals
from followsuit.results.result import Result
from followsuit.simulation.system import System

MOST_FRAMES, MOST_POINTS, MOST_ARMS = 600, 60, MOST_LINES
BUDGET = 36_000
"""Points in all frames together, which bounds the size of the page."""
GRID = 2000
"""Coordinates are whole numbers up to this."""


def animation(result: Result, system: System | None) -> Animation:
    arms = system is not None and all(
        isinstance(group.plant, Arm) and not group.plant.output_map for group in system.groups
    )
    return _arms(result, system) if system and arms else _points(result)


def _spaced(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def _some(result: Result, agents: Indices) -> str:
    total = len(result.states)
    return f" These are {len(agents)} of the {total:,} agents." if len(agents) < total else ""


def _track(points: Array, colour: str, **look: Any) -> dict[str, Any]:
    """`points` is (frame, point, 2)."""
    return {"points": points, "colour": colour, **look}


def _points(result: Result) -> Animation:
    agents, plane = _spaced(len(result.states), MOST_POINTS), signals.plane(result)
    frames = _spaced(len(result.time), min(MOST_FRAMES, BUDGET // (2 * len(agents) + 1)))
    names, time = [result.error_labels[row] for row in plane.rows], result.time[frames]

    def path(rows: Iterable[Array]) -> Array:
        """(frame, 1, 2), from each signal over time. A single one runs along a line, or against time."""
        columns = [row[frames] for row in rows]
        columns = (
            columns if len(columns) > 1 else [columns[0], 0 * time] if plane.spatial else [time, columns[0]]
        )
        return np.column_stack(columns)[:, None]

    few, aims = len(result.states) <= MOST_LINES, [signals.targets(result, row) for row in plane.rows]
    leaders = result.leaders[:MOST_LINES, plane.rows]
    labels = [f"L{k + 1}" for k in range(len(leaders))] if len(leaders) > 1 else ["0"] * len(leaders)
    tracks = [_track(path(rows), style.INK, label=label) for rows, label in zip(leaders, labels, strict=True)]
    for agent in agents:
        colour = style.colour(agent if few else 0)
        if all(aim is not None for aim in aims):
            tracks.insert(
                0, _track(path([aim[agent] for aim in aims if aim is not None]), colour, ghost=True)
            )
        tracks.append(_track(path(result.shared[agent, plane.rows]), colour, label=str(agent + 1) * few))

    every = np.concatenate([track["points"] for track in tracks], axis=1)
    centres = every[:, : -len(agents) if len(tracks) > len(agents) else None].mean(axis=1)  # of the targets
    extents = (np.ptp(points.reshape(-1, 2), axis=0).max() for points in (every, every - centres[:, None]))
    follows = plane.spatial and next(extents) > 3 * next(extents)
    axes = names if len(names) > 1 else [*names, ""] if plane.spatial else ["time (s)", *names]
    where = "in the plane of" if len(names) > 1 else "along" if plane.spatial else "against time, in"
    who = {0: "", 1: " Node 0 is the leader."}.get(len(leaders), " Leaders are marked L.")
    caption = f"The agents {where} {' and '.join(names)}.{who} Each ring is an agent's target."
    caption += " The view moves with them." * bool(follows) + _some(result, agents)
    return _scene(caption, time, tracks, axes, plane.spatial, centres * follows)


def _arms(result: Result, system: System) -> Animation:
    joints = len(result.output_labels)
    agents = _spaced(len(result.states), MOST_ARMS)
    frames = _spaced(len(result.time), min(MOST_FRAMES, BUDGET // (2 * len(agents) * (joints + 2))))
    arms, skeleton = [require_arm(system.plant_of(agent + 1)) for agent in agents], cache(_skeleton)
    angles = result.states[agents, :joints][..., frames]
    poses = np.stack([angles, angles - result.tracking_errors[agents][..., frames]], axis=1)
    chains = []
    for agent, arm, pair in zip(agents, arms, poses, strict=True):
        chain = skeleton(system.group_of(agent + 1).plant)(2 * len(frames), np.hstack(pair))
        base = arm.value("base") if "base" in arm.parameters else np.eye(3, 4)
        chains.append(chain.T.reshape(2 * len(frames), -1, 3) @ base[:, :3].T + base[:, 3])
    view = _view(np.concatenate([chain.reshape(-1, 3) for chain in chains]))
    chains = [chain @ view for chain in chains]
    if not any("base" in arm.parameters for arm in arms):  # stand them in rows of five
        pitch = np.ptp(np.concatenate([chain.reshape(-1, 2) for chain in chains]), axis=0) * [1.05, -1.1]
        chains = [chain + pitch * divmod(k, 5)[::-1] for k, chain in enumerate(chains)]

    targets = [_track(chain[len(frames) :], "#c3cad5", ghost=True) for chain in chains]
    tracks = [
        _track(chain[: len(frames)], style.colour(k), label=str(agent + 1))
        for k, (agent, chain) in enumerate(zip(agents, chains, strict=True))
    ]
    caption = f"Each arm, over the pose that it should have, in grey.{_some(result, agents)}"
    return _scene(caption, result.time[frames], targets + tracks, None, True, np.zeros((len(frames), 2)))


def _skeleton(plant: Plant) -> Points:
    """q -> the base, the joints on the way to the tool, and the tool, each as x, y and z."""
    arm = require_arm(plant)
    q, p = ca.SX.sym("q", len(arm.joints)), arm.constants()
    posture, body = arm.posture(q, p), arm.tool_body
    points = [posture.locate(body, p["tool"])]
    while body != BASE:
        points.append(posture.locate(body, ca.SX.zeros(3)))
        body = arm.bodies[body].parent
    return Points([q], ca.vertcat(ca.SX.zeros(3), *reversed(points)))


def _view(points: Array) -> Array:
    """(3, 2): face on if all motion is in a plane of two axes, else from above and to one side."""
    extent = np.ptp(points, axis=0)
    if extent.min() <= 1e-6 * extent.max():
        return np.delete(np.eye(3), extent.argmin(), axis=1)
    turn, tilt = np.radians([30, 22])
    across = [np.cos(turn), np.sin(turn), 0]
    return np.array([across, [-np.sin(tilt) * np.sin(turn), np.sin(tilt) * np.cos(turn), np.cos(tilt)]]).T


def _scene(
    caption: str,
    time: Array,
    tracks: list[dict[str, Any]],
    axes: list[str] | None,
    equal: bool,
    centres: Array,
) -> Animation:
    """With `equal`, both directions have one scale. The view moves with `centres`, which is (frame, 2)."""
    tracks = [{**track, "points": track["points"] - centres[:, None]} for track in tracks]
    every = np.concatenate([track["points"].reshape(-1, 2) for track in tracks])
    low, span = every.min(axis=0), np.ptp(every, axis=0)
    span = np.where(span > 0, span, 1e-3 * span.max() if equal and span.any() else 1.0)
    for track in tracks:
        track["points"] = (
            ((track["points"] - low) / span * GRID).round().astype(int).reshape(len(time), -1).tolist()
        )
    data = {"time": [float(f"{t:.6g}") for t in time], "tracks": tracks, "axes": axes, "grid": GRID}
    view = {"low": low.tolist(), "span": span.tolist(), "equal": equal, "centres": centres.tolist()}
    return Animation(caption, data | view)
