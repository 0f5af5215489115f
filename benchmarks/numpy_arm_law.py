"""`neural-smc` with its defaults, in plain NumPy over a batch of arms: the peer for timing, and an oracle.

It leaves out the relay, the joint limits and the supervisor, which only makes it quicker.
"""

import numpy as np

from followsuit.laws.neural_smc.network import directions

NODES = 4


def clip(value, limit):
    return np.minimum(np.maximum(value, -limit), limit)


def times(matrices, vectors):
    return np.einsum("ijk,ik->ij", matrices, vectors)


class NumpyLaw:
    """The arms start at rest at `start`. The law is not told of springs.

    `model(q, v)` gives the links' D (arm, joint, joint), their C v + G (arm, joint), and the Jacobian of the
    tool's point (arm, 3, joint).
    """

    def __init__(self, scenario, start, model):
        group = scenario.system.groups[0]
        self.p, self.limit = group.law.parameters(scenario.system.design(group)), group.model.torque_limit
        names = "rotor_inertia", "viscous", "coulomb", "gravity"
        self.rotors, self.viscous, self.coulomb, self.gravity = map(group.model.value, names)
        self.h, self.model, self.r = scenario.system.sample_time, model, np.array(start)
        arms, n = self.r.shape
        self.r_rate, self.e, self.e_rate, self.integral = np.zeros((4, arms, n))
        self.W, self.phi = np.zeros((arms, n, 4 + NODES)), np.ones((arms, n, 4 + NODES))
        self.masses, rates = np.zeros((arms, 2)), self.p["feature_learning"]
        self.rates = np.outer(self.p["learning"], [*rates[:4], *[rates[4]] * NODES])
        self.u, self.phases = directions(NODES, n).T, np.random.default_rng(1).uniform(0, 2 * np.pi, NODES)

    def step(self, q, position, velocity, acceleration):
        """The torques (arm, joint) for the measured angles and the target's motion."""
        p, h, r_rate, phi = self.p, self.h, self.r_rate, self.phi
        w, A, d = p["bandwidth"], p["catch_up_acceleration"], self.r - position
        closing = np.sign(d) * np.minimum(np.sqrt(A * np.abs(d) + (A / w) ** 2) - A / w, p["catch_up_speed"])
        r_acceleration = acceleration + clip(2 * w * (velocity - r_rate - closing), A)

        pole = 1 / (1 + h * p["pole"] + (h * p["pole"]) ** 2 / 2)
        surprise = q - self.r - self.e - h * self.e_rate
        e = self.e = q - self.r - pole**2 * surprise
        self.e_rate = self.e_rate + (1 - pole) ** 2 / h * surprise
        near = clip(e, p["linear_error"])
        e = np.sign(e) * np.sqrt(near * (2 * e - near))
        moving = self.e_rate + p["slope"] * e
        s = moving + self.integral

        v, a = r_rate + p["lead"] * r_acceleration, r_acceleration - p["coupled"] * s
        D, bias, J = self.model(q + p["lead"] * r_rate, v)
        links = p["mass_scale"] * (times(D, a) + bias)
        loads = np.stack([links, times(J.transpose(0, 2, 1), times(J, a) - self.gravity)], axis=2)
        phi[:, :, 1], phi[:, :, 2], phi[:, :, 3] = (
            clip(v / p["creep"], 1),
            clip(v / 2, 1),
            clip(r_acceleration / 6, 1),
        )
        phi[:, :, 4:] = (3 / NODES) ** 0.5 * np.cos(self.r @ self.u + self.phases)[:, None]
        drive = self.rotors * r_acceleration + self.viscous * v + self.coulomb * phi[:, :, 1]
        feedback = p["K"] * s + p["P"] * e + p["M"] * clip(w * s, p["switching_gain"])
        wanted = links + drive - feedback + np.einsum("ijk,ijk->ij", self.W, phi) + times(loads, self.masses)
        torque = clip(wanted, self.limit)

        step = h * (torque == wanted).all(axis=1, keepdims=True)
        self.W = clip(self.W - self.rates * (step * s)[..., None] * phi, self.limit[:, None])
        small = (np.abs(moving) <= p["small_speed"]).all(axis=1, keepdims=True)
        size = np.maximum((p["load_weights"] * loads**2).sum(axis=1), 1)
        masses = self.masses - p["mass_learning"] * times(loads.transpose(0, 2, 1), small * step * s) / size
        self.masses = np.minimum(np.maximum(masses, [-0.7, 0]), [1.5, np.inf])
        self.integral = self.integral + step * p["integral"] * e
        self.r, self.r_rate = self.r + h * (r_rate + h / 2 * r_acceleration), r_rate + h * r_acceleration
        return torque
