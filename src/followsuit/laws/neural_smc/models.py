"""What the law knows of its arm, and so what is left for the network to learn."""

from abc import ABC, abstractmethod

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between, reciprocal
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.features import Features, coriolis, features, soft_sign
from followsuit.laws.neural_smc.signals import Motion
from followsuit.plants.arm import require_arm


class Model(ABC):
    """An arm at the angles q and the velocities v, on its way along `reference`."""

    gain: float
    """k, the joint-by-joint gain on s, in units of ω M."""
    reach: float
    """The most feedback (rad/s²) that passes through an inertia matrix, known or learned."""
    leak: float
    """How fast the network forgets (1/s)."""

    def __init__(self, agent: Agent, q: SX, v: SX, reference: Motion) -> None:
        self.agent, self.q, self.reference = agent, q, reference
        self.at_rest = SX.zeros(q.shape)
        """The torque that holds the arm still."""

    @abstractmethod
    def torque(self, a: SX, damped: SX) -> SX:
        """The torque for the acceleration a, with viscous friction at the velocity `damped`."""

    @abstractmethod
    def features(self, nodes: SX, a: SX) -> Features:
        """The network's features. They are affine in a."""

    def bounded(self, weights: SX) -> SX:
        return weights


class NoModel(Model):
    """τ = M a. The network must learn the inertia matrix, and the feedback passes through what it learns."""

    gain, reach, leak = 1.5, 45.0, 0.12

    def torque(self, a: SX, damped: SX) -> SX:
        return self.agent.parameters["least_inertia"] * a

    def features(self, nodes: SX, a: SX) -> Features:
        shared, own = features(nodes, self.reference.velocity, a, bias=15.0)
        return Features(ca.vertcat(shared, coriolis(nodes, self.reference.velocity)), own)


class Nominal(Model):
    """τ = D a + C v + G + friction, with the masses times `mass_scale`.

    The general features see only the reference. Feedback reaches the network through one feature a joint,
    the model's own D a, so the loop's gain follows the pose as the inertia does.
    """

    gain, reach, leak = 0.3, 10.0, 0.03

    def __init__(self, agent: Agent, q: SX, v: SX, reference: Motion) -> None:
        super().__init__(agent, q, v, reference)
        self.arm, self.p = require_arm(agent.plant), agent.plant_parameters
        self.scale, self.size = agent.parameters["mass_scale"], agent.parameters["mean_inertia"]
        self.per_size = reciprocal(self.size)
        self.at_rest = self.scale * self.arm.gravity_torque(q, self.p)
        self._a = SX.sym("a", q.numel())
        self._inertial = self.scale * self.arm.inertial_torque(q, self._a, self.p)
        self.bias = self.scale * self.arm.inverse_dynamics(q, v, v, SX.zeros(q.shape), self.p)

    def inertial(self, a: SX) -> SX:
        return ca.substitute(self._inertial, self._a, a)

    def torque(self, a: SX, damped: SX) -> SX:
        # Coulomb friction follows the reference, so that noise cannot flip it.
        coulomb = self.p["coulomb"] * soft_sign(self.reference.velocity)
        return self.inertial(a) + self.bias + self.p["viscous"] * damped + coulomb

    def features(self, nodes: SX, a: SX) -> Features:
        shared, own = features(nodes, self.reference.velocity, self.reference.acceleration, bias=4.0)
        return Features(
            shared, ca.horzcat(own, 0.3 * self.bias * self.per_size, self.inertial(a) * self.per_size)
        )

    def bounded(self, weights: SX) -> SX:
        """The learned inertia stays within 0.3 to 2.5 times the model's: a blocked arm is not a heavy one."""
        return ca.horzcat(weights[:, :-1], between(weights[:, -1], -0.7 * self.size, 1.5 * self.size))


MODELS: dict[str, type[Model]] = {"nominal": Nominal, "none": NoModel}
