"""Puts a scenario's object into the hands of its arms."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, TypeAlias, cast

import numpy as np

from followsuit import limits
from followsuit.carrying.carried import Carried
from followsuit.carrying.closing import closed_grips, require_one_pose
from followsuit.carrying.grips import FreeBody
from followsuit.carrying.kinematics import freedoms, joint_numbers
from followsuit.carrying.load import SharedLoad
from followsuit.carrying.news import News
from followsuit.carrying.plan import Surroundings, plan
from followsuit.carrying.reaching import Reaching
from followsuit.carrying.shapes import CORNERS, ConvexShape, shapes_of
from followsuit.carrying.walk import STEP
from followsuit.errors import ScenarioError
from followsuit.parameters import Array, PerAgent
from followsuit.phrases import name_agents
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant
from followsuit.plants.rigid.frames import poses, quaternion
from followsuit.plants.tool import POSE
from followsuit.scenario.context import Context
from followsuit.scenario.format import read
from followsuit.scenario.starts import starts
from followsuit.scenario.tables.object_table import THICKNESS, CarriedTable
from followsuit.simulation.system import DEFAULT_SAMPLE_TIME, Group

Numbers: TypeAlias = list[dict[str, Array]]
"""Parameters, for each agent."""


def holding(plant: Plant) -> Arm:
    """The arm with the object's pose as its outputs. `carry` then gives it its own grip."""
    if not isinstance(plant, Arm):
        raise ScenarioError("object", "Only arms can carry it.", 'Set plant.kind to "urdf" or "two-link".')
    if plant.output_map or plant.angles:
        key = "plant.outputs" if plant.output_map else "plant.angles"
        raise ScenarioError(key, "With [object], the outputs are the object's pose.", "Remove it.")
    welded, projector = freedoms(plant)
    numbers = {"grip": np.eye(4)[:3], "grip freedoms": projector, "object angles": np.zeros(3)}
    arm = plant if "base" in plant.parameters else plant.mounted(np.zeros(6))
    arm = arm.with_parameters({**numbers, **joint_numbers(plant)})
    return arm.changed(
        holding=True, welded=welded, output_map={name: itemgetter(name) for name in POSE}, angles=POSE[3:]
    )


def carry(
    context: Context, facts: dict[str, Any], groups: Sequence[Group]
) -> tuple[Carried, Numbers, Numbers, list[list[float]]]:
    """The object, each agent's new parameters of its plant and of its model, and its angles at the start.

    `facts` has some of the scenario's tables, the `leader`, the `graph`, the `duration` and any `tick`.
    """
    _refuse_others(facts, context.agents)
    table, agents, links = (read(name, facts[name], context) for name in ("object", "agents", "links"))
    leader, duration = facts["leader"], facts["duration"]
    plants, models = (_each(groups, side) for side in ("plant", "model"))
    true, believed = table.load(len(plants)), table.load(len(plants), believed=True)
    path = leader.motion(STEP * np.arange(int(min(duration, limits.WALKED_SECONDS) / STEP) + 1), 3)[:, :6]
    if not np.isfinite(path).all():
        time = STEP * np.isfinite(path).all(axis=(0, 1)).argmin()
        raise ScenarioError(
            "leader", f"At {time:.3g} s the pose or its rate is not finite.", "Correct it there."
        )
    strengths, first = _strengths(table, models), path[0, :, 0]
    foresight = News.of(facts["graph"], links, facts["tick"] or DEFAULT_SAMPLE_TIME).foresight
    told = [
        own | {"object foresight": np.array(foresight)}
        for own in _numbers(believed, strengths, models, first)
    ]
    models = [model.with_parameters(own) for model, own in zip(models, told, strict=True)]
    given = None
    if agents.initial is not None:
        initial = starts(agents, groups, np.zeros((len(models), 6)), {}, 0)[0]
        given = [row[: len(arm.joints)] for row, arm in zip(initial, models, strict=True)]
        require_one_pose(models, given, believed, first)
    gravity = plants[0].value("base")[:, :3] @ plants[0].value("gravity")
    around = _surroundings(table, believed, models, gravity)
    planned = plan(models, given, path, around)

    angles = given or [*map(_true_start, plants, true.grips, planned.starts, [first] * len(plants))]
    placed, grips = closed_grips(plants, angles, true, first)
    springs = table.springs * (1 if true.mass or len(plants) > 1 else 1e-4)  # Nothing then pulls on the grip.
    body = FreeBody.of(true, springs, gravity)
    true = replace(true, grips=grips)
    real = _numbers(true, strengths, plants, first)
    for own, arm in zip(real, plants, strict=True):
        kept, damping = np.array([1, arm.welded]), body.damping(springs, len(plants))
        # The grips already bear the object's weight.
        wrench = own["object share"][:, :3] @ (gravity @ placed[:3, :3]) * true.mass
        sag = poses(wrench[None] / np.repeat(springs, 3))[0]
        own["grip"] = np.column_stack([sag[:3, :3] @ own["grip"][:, :3], own["grip"][:, 3] + sag[:3, 3]])
        own |= {"grip stiffness": kept * springs, "grip damping": kept * damping}
    state = np.hstack([placed[:3, 3], quaternion(placed[:3, :3]), np.zeros(6)])
    followed = np.linalg.multi_dot([np.eye(3), *(arm.value("grip freedoms")[:3, :3] for arm in models)])
    notes = _notes(models, planned.starts, planned.clearance, strengths, duration)
    carried = Carried(body, state, followed, table.box(true.grips), around, planned, notes)
    return carried, real, told, [own.tolist() for own in angles]


def with_numbers(groups: Sequence[Group], real: Numbers, told: Numbers) -> tuple[Group, ...]:
    """The groups, with each agent's parameters in its plant and its model."""

    def changed(arm: Plant, numbers: Numbers, group: Group) -> Plant:
        rows = [numbers[agent] for agent in group.agents]
        return arm.with_parameters({name: PerAgent([row[name] for row in rows]) for name in rows[0]})

    return tuple(replace(g, plant=changed(g.plant, real, g), model=changed(g.model, told, g)) for g in groups)


def _refuse_others(tables: dict[str, Any], agents: int) -> None:
    if agents > limits.CARRYING_ARMS:
        cause = f"{agents:,} arms would carry it, and the limit is {limits.CARRYING_ARMS}."
        raise ScenarioError("object", cause, "Use fewer arms.")
    given = {f"agents.{key}": (tables["agents"] or {}).get(key) for key in ("offsets", "spread")}
    for key, value in {**given, "coupling": tables["coupling"]}.items():
        if value is not None:
            raise ScenarioError(key, "With [object], the grips place the arms and join them.", "Remove it.")


def _each(groups: Sequence[Group], side: str) -> list[Arm]:
    arms = {a: getattr(g, side).select(np.array([row])) for g in groups for row, a in enumerate(g.agents)}
    return [cast(Arm, arms[agent]) for agent in sorted(arms)]


def _strengths(table: CarriedTable, arms: Sequence[Arm]) -> Array:
    """They add up to 1."""
    if table.shares is not None and len(table.shares) != len(arms):
        raise ScenarioError("object.shares", "It does not match the agents.", "Give one number for each.")
    found = np.array(table.shares or [arm.torque_limit.sum() for arm in arms])
    return found / found.sum() if np.isfinite(found).all() else np.full(len(arms), 1 / len(arms))


def _numbers(load: SharedLoad, strengths: Array, arms: Sequence[Arm], first: Array) -> Numbers:
    distribution = load.distribution(strengths, np.array([arm.welded for arm in arms]))
    shared = {"object mass": np.array(load.mass), "object inertia": load.inertia, "object angles": first[3:]}
    return [
        {**shared, "grip": grip[:3], "object share": own, "object strength": strength}
        for grip, own, strength in zip(load.grips, distribution, strengths, strict=True)
    ]


def _true_start(arm: Arm, grip: Array, believed: Array, pose: Array) -> Array:
    """Where the true arm holds the true grip."""
    q, miss = Reaching(arm.with_parameters({"grip": grip[:3]})).solved(believed[:, None], pose[:, None])
    return q[:, 0] if miss[0] < 1e-8 else believed


def _surroundings(table: CarriedTable, load: SharedLoad, arms: Sequence[Arm], gravity: Array) -> Surroundings:
    up = -gravity / np.linalg.norm(gravity) if gravity.any() else np.eye(3)[2]
    floor = table.floor
    if floor is None and all(arm.urdf for arm in arms):
        floor = min(0.0, *(float(up @ arm.value("base")[:, 3]) for arm in arms))
    bare = ConvexShape(0, np.vstack([load.grips[:, :3, 3], np.zeros(3)]), THICKNESS / 2, "")
    return Surroundings(ConvexShape(0, CORNERS * table.size, 0.0, "") if table.size else bare, up, floor)


def _notes(
    arms: Sequence[Arm], angles: Sequence[Array], clearance: float, strengths: Array, duration: float
) -> tuple[str, ...]:
    sources: dict[str, list[int]] = {}
    for number, arm in enumerate(arms, 1):
        sources.setdefault(shapes_of(arm)[1], []).append(number)
    walked = (
        f"The first {limits.WALKED_SECONDS:,} s of the path"
        if duration > limits.WALKED_SECONDS
        else "The path"
    )
    gap = f", with {clearance:.3g} m of clearance" if np.isfinite(clearance) else ""
    notes = [f"{walked} can be followed within the arms' reach, speed and strength{gap}."]
    notes += [
        f"Clearance is measured to {source}, for {name_agents(own)}." for source, own in sources.items()
    ]
    for number, (arm, start, strength) in enumerate(zip(arms, angles, strengths, strict=True), 1):
        listed = ", ".join(f"{angle:.4f}" for angle in start)
        grip = (
            f"has the share {strength:.0%}"
            if arm.welded
            else "cannot turn its tool at will, so its grip swivels"
        )
        notes.append(f"Arm {number} starts at [{listed}], and {grip}.")
    return tuple(notes)
