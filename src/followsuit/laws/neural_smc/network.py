"""The network's output layer, and how it learns."""

import casadi as ca
from casadi import SX

from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.features import Features
from followsuit.laws.neural_smc.models import Model
from followsuit.laws.neural_smc.signals import low_pass


class Network:
    """τ_j = W_j·φ_j, from W = 0. Composite learning uses both the prediction error and s:

        W_j' = ω (0.8 (y_j - W_j·f_j) - 0.15ω M_j s_j) f_j / ‖f_j‖²  -  leak W_j

    y is the torque that the model does not explain, and f the features, both low-passed at 2.5ω.
    The term in s stops while a joint saturates, and ‖W_j‖ is held to the joint's torque limit.
    """

    def __init__(self, agent: Agent, model: Model, features: Features) -> None:
        self.agent, self.model, phi = agent, model, features.matrix()
        self.W = agent.memory("weights", SX.zeros(phi.shape))
        self.torque = ca.sum2(self.W * phi)

    def learn(self, unexplained: SX, seen: Features, s: SX) -> None:
        """`seen` are the features that go with `unexplained`. Pass s = 0 while a joint saturates."""
        agent, W = self.agent, self.W
        h, w = SX(agent.dt), agent.parameters["bandwidth"]
        share = 1 - agent.parameters["decay"]
        y = low_pass(agent, "_unexplained", unexplained, share)
        f = Features(
            *(low_pass(agent, f"_{name}", part, share) for name, part in seen._asdict().items())
        ).matrix()

        predicting = 0.8 * (y - ca.sum2(W * f))
        tracking = -0.15 * w * agent.parameters["least_inertia"] * s
        step = h * w * (predicting + tracking) / ca.fmax(ca.sum2(f**2), 1)
        kept = SX.ones(s.shape) * (1 - self.model.leak * h)
        if (limits := agent.plant.input_limits(agent.plant_parameters)) is not None:
            limit = ca.fmax(-limits[0], limits[1])
            kept *= ca.fmin(limit**2 / (ca.sum2(W**2) + 1e-12), 1)
        W = ca.diag(kept) @ W + ca.diag(step) @ f
        agent.update("weights", self.model.bounded(W))
