"""What the law learns: a network of fixed features for each joint, and two masses for the whole arm."""

from collections.abc import Callable

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import between, clip
from followsuit.engine.tape import column, stack
from followsuit.laws.agent import Agent
from followsuit.parameters import Array
from followsuit.plants.plant import Symbols

FULL_SPEED, FULL_ACCELERATION = 2.0, 6.0
"""rad/s and rad/s² at which those features reach 1, and stop growing."""
MASS_ERROR = (-0.7, 1.5)
"""The learned masses stay within 0.3 to 2.5 times the model's."""


def directions(count: int, joints: int) -> Array:
    """Fixed random rows of about unit length. The scenario's seed does not change the law."""
    return np.random.default_rng(0).normal(size=(count, joints)) / np.sqrt(joints)


def fourier(q: SX, count: int, p: Symbols) -> SX:
    """√(3/count) cos(u·q + b), for random directions u and phases b."""
    phases = np.random.default_rng(1).uniform(0, 2 * np.pi, count)
    return np.sqrt(3 / count) * ca.cos(SX(directions(count, q.numel())) @ q + phases)


def gaussian(q: SX, count: int, p: Symbols) -> SX:
    """The paper's Gaussian nodes, at random places in the joints' travel, normalised."""
    centres = np.random.default_rng(0).uniform(-1, 1, (count, q.numel()))
    place = (q - p["middle"]) / p["half_travel"]
    distances = ca.vertcat(*(ca.sumsqr(place - centre) for centre in centres)) * (4 / q.numel())
    nodes = ca.exp(ca.mmin(distances) - distances)
    return nodes * (1.2 / ca.norm_2(nodes))


NODES: dict[str, Callable[[SX, int, Symbols], SX]] = {"fourier": fourier, "gaussian": gaussian}


class NeuralNetwork:
    """The torque Φ w = m links + p payload + (W_j·φ_j for each joint j), and w' = -Γ Φᵀ s, from w = 0.

    φ_j is [1, sign(r'_j), r'_j, r''_j, nodes], with every entry bounded. `loads` has the model's links and
    payload as columns. The memory `weights` holds W row by row, in N m, and then m and p.
    """

    def __init__(self, agent: Agent, sign: SX, v: SX, a: SX, nodes: SX, loads: SX) -> None:
        n = v.numel()
        motion = sign, clip(v * (1 / FULL_SPEED), 1), clip(a * (1 / FULL_ACCELERATION), 1)
        self.agent, self.loads = agent, loads
        self.phi = ca.horzcat(SX.ones(n), *motion, ca.repmat(nodes.T, n, 1))
        rates = agent.parameters["feature_learning"]
        self.rates = stack(rates[:-1], rates[-1] * SX.ones(nodes.numel()))
        weights = agent.memory("weights", SX.zeros(self.phi.numel() + 2))
        self.W, self.masses = ca.reshape(weights[:-2], self.rates.numel(), n).T, weights[-2:]
        self.torque = ca.sum2(self.W * self.phi) + self.loads @ self.masses

    def learn(self, s: SX, masses_too: SX) -> None:
        """Each weight is kept within its bounds. Pass s = 0 to pause."""
        p, step = self.agent.parameters, self.agent.dt * s
        W = self.W - ((p["learning"] * step) @ self.rates.T) * self.phi
        # A load above the usual would learn too quickly for the loop, so its rate is cut.
        size = ca.fmax(ca.sum1(p["load_weights"] * self.loads**2).T, 1)
        m, payload = ca.vertsplit(
            self.masses - masses_too * p["mass_learning"] * (self.loads.T @ step) / size
        )
        W = clip(W, ca.repmat(p["torque_limit"], 1, self.rates.numel()))
        self.agent.update("weights", stack(column(W), between(m, *MASS_ERROR), ca.fmax(payload, 0)))
