"""What a node hands to its robot, and the limits that always hold on it."""

from typing import Literal, TypeAlias, cast, get_args

import casadi as ca
from casadi import SX

from followsuit.deploy.seat import Seat
from followsuit.engine.arithmetic import between, clip
from followsuit.errors import ScenarioError
from followsuit.phrases import quote, suggest
from followsuit.plants.arm import Arm, require_arm

Output: TypeAlias = Literal["torque", "torque-without-gravity", "reference"]
KEY = "controller.output"
CHOICES = (
    '"torque" if the robot applies just what it is sent, "torque-without-gravity" if it adds '
    'gravity torque itself, or "reference" if it takes only positions'
)


def choose_output(seat: Seat, given: str | None) -> Output:
    """The caller's choice, or else the law's. A URDF arm has no default, as a wrong one could drop it."""
    law, plant = seat.group.law, seat.group.model
    output = given or getattr(law, "output", None)
    if output is None and isinstance(plant, Arm) and plant.urdf:
        elsewhere = "This law has no such key, so pass output= or --output:"
        way = "Set it to" if hasattr(law, "output") else elsewhere
        raise ScenarioError(KEY, "A URDF arm is not deployed without it.", f"{way} {CHOICES}.")
    if output is None or output == "torque":
        return "torque"
    if output not in get_args(Output):
        fix = suggest(str(output), get_args(Output))
        raise ScenarioError(KEY, f"There is no output {quote(output)}.", fix)
    if not isinstance(plant, Arm):
        raise ScenarioError(KEY, f'"{output}" is for arms, and the plant is not one.', "Remove it.")
    if output == "reference" and "reference" not in seat.equations.trace.memory:
        raise ScenarioError(KEY, "This law makes no reference to hand over.", 'Use the law "neural-smc".')
    return cast(Output, output)


def command(seat: Seat, output: Output, torque: SX, last: SX, continued: SX) -> SX:
    """The torque as the robot takes it. Where `continued` holds, it is within the rate limit of `last`.

    The robot's own gravity torque counts towards the limit, which wins over the rate limit.
    """
    equations, model, gravity = seat.equations, seat.group.model, SX.zeros(torque.shape)
    p = equations.p["model"]
    if output == "torque-without-gravity":
        arm = require_arm(model)
        gravity = arm.gravity_torque(equations.trace.measurement[: len(arm.joints)], p)
    u = model.limited(torque, p) - gravity
    if (rate := equations.p["law"].get("torque_rate_limit")) is not None:
        step = rate * equations.trace.dt
        u = ca.if_else(ca.logic_and(continued, ca.fabs(u - last) > step), last + clip(u - last, step), u)
        if (limits := model.input_limits(p)) is not None:
            u = between(u, limits[0] - gravity, limits[1] - gravity)
    return model.limited(u, p)
