"""What the model says of the torque that the reference needs."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import clip
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import JointMotion, LoadTorques
from followsuit.plants.arm import require_arm


class ModelTorque:
    """The torque acts a little later than it is worked out, so the model looks `lead` seconds ahead.

    links      D(q) a + C(q, r') r' + G(q), with a = r'' - κ s
    coupled    κ D(q) s, which is the feedback in `links`
    payload    what 1 kg at the tool would add to `links`, but for the terms in r'
    friction   viscous r' + coulomb sign(r'), where `sign` has a ramp through zero
    torque     links + B r'' + friction, and that for a carried object
    at_rest    G(q), likewise
    jacobian   of the tool's point
    """

    def __init__(self, agent: Agent, q: SX, reference: JointMotion, s: SX, load: LoadTorques) -> None:
        arm, p, drive = require_arm(agent.plant), agent.parameters, agent.plant_parameters
        bare, scale = {**drive, "rotor_inertia": SX.zeros(q.shape)}, p["mass_scale"]
        pose, v = q + p["lead"] * reference.velocity, reference.velocity + p["lead"] * reference.acceleration
        a, angles = reference.acceleration - p["coupled"] * s, SX.sym("q", q.numel())
        J = ca.densify(ca.substitute(ca.jacobian(arm.tool_position(angles, drive), angles), angles, pose))

        self.velocity, self.sign, self.jacobian = v, clip(v / p["creep"], 1), J
        self.links = scale * arm.inverse_dynamics(pose, v, v, a, bare)
        self.coupled = scale * arm.inertial_torque(pose, p["coupled"] * s, bare)
        self.payload = J.T @ (J @ a - drive["gravity"])
        self.friction = drive["viscous"] * v + drive["coulomb"] * self.sign
        self.torque = (
            self.links + drive["rotor_inertia"] * reference.acceleration + self.friction + load.moving
        )
        self.at_rest = scale * arm.gravity_torque(q, drive) + load.at_rest
