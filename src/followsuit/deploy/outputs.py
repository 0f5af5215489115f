"""What a node hands to its robot, and the limits that always hold on it."""

from typing import NamedTuple, Self, cast, get_args

import casadi as ca
from casadi import SX

from followsuit.deploy.layout import NodeLayout
from followsuit.engine.arithmetic import between, clip
from followsuit.errors import ScenarioError
from followsuit.laws.supervision import Output, RobotOptions
from followsuit.phrases import quote, suggest
from followsuit.plants.arm import Arm, require_arm

KEY = "controller.output"
CHOICES = (
    '"torque" if the robot applies just what it is sent, "torque-without-gravity" if it adds '
    'gravity torque itself, or "reference" if it takes only positions'
)


class Handover(NamedTuple):
    output: Output
    leaves_friction: bool
    """Whether the robot cancels its own friction, so that the node must not."""

    @classmethod
    def of(cls, node_layout: NodeLayout, given: str | None) -> Self:
        law = node_layout.group.law
        options = law if isinstance(law, RobotOptions) else None
        output, cancels = (
            _output(node_layout, given, options),
            options.robot_cancels_friction if options else False,
        )
        return cls(
            output,
            output == "torque-without-gravity" if cancels is None else cancels and output != "reference",
        )

    def command(
        self,
        node_layout: NodeLayout,
        torque: SX,
        last: SX,
        continued: SX,
        braking: SX,
        friction: SX,
        located: SX,
    ) -> SX:
        """The torque as the robot takes it, within the rate limit of `last` if the node has `continued`.

        The robot's own gravity torque counts towards the limit, which wins over the rate limit. A robot that
        adds it is at rest under a command of zero, so under a rate limit that is the first. Until the
        robot is `located`, the command is zero.
        """
        trace, model, gravity = node_layout.equations.trace, node_layout.group.model, SX.zeros(torque.shape)
        p, parts, adds = (
            node_layout.equations.p["model"],
            trace.input_parts,
            self.output == "torque-without-gravity",
        )
        if adds:
            arm = require_arm(model)
            gravity = arm.gravity_torque(trace.measurement[: len(arm.joints)], p)
        torque = ca.if_else(braking, torque, torque - friction + (not parts.gravity) * gravity)
        u, gravity = (ca.if_else(located, each, 0) for each in (model.limited(torque, p) - gravity, gravity))
        if parts.rate_limit is not None:
            step = parts.rate_limit * ca.fmin(trace.dt, node_layout.dt)
            # The law keeps to the same limit, and its rounding is left alone.
            limited = ca.if_else(ca.fabs(u - last) > (1 + 1e-9) * step, last + clip(u - last, step), u)
            u = ca.if_else(continued, limited, 0 if adds else u)
            if (limits := model.input_limits(p)) is not None:
                u = between(u, limits[0] - gravity, limits[1] - gravity)
        return model.limited(u, p)


def _output(node_layout: NodeLayout, given: str | None, options: RobotOptions | None) -> Output:
    """The caller's choice, or else the law's. A URDF arm has no default, as a wrong one could drop it."""
    plant, supervision = node_layout.group.model, node_layout.equations.trace.supervision
    output = given or (options.output if options else None)
    if output is None and isinstance(plant, Arm) and plant.urdf:
        way = "Set it to" if options else "This law has no such key, so pass output= or --output:"
        raise ScenarioError(KEY, "A URDF arm is not deployed without it.", f"{way} {CHOICES}.")
    if output is None or output == "torque":
        return "torque"
    if output not in get_args(Output):
        fix = suggest(str(output), get_args(Output))
        raise ScenarioError(KEY, f"There is no output {quote(output)}.", fix)
    if not isinstance(plant, Arm):
        raise ScenarioError(KEY, f'"{output}" is for arms, and the plant is not one.', "Remove it.")
    if output == "reference" and node_layout.system.carried and node_layout.system.graph.agents > 1:
        fix = 'Use "torque" or "torque-without-gravity".'
        raise ScenarioError(KEY, "Arms that take only positions are too stiff to share a load.", fix)
    if output == "reference" and not (supervision and supervision.reference):
        fix = "Choose a torque, or a law that has a reference governor, such as neural-smc."
        raise ScenarioError(KEY, "This law makes no reference to hand over.", fix)
    return cast(Output, output)
