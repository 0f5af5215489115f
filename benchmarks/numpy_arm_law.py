"""`neural-smc` with its defaults, in plain NumPy over a batch of arms: the peer for timing, and an oracle.

It leaves out the relay, the joint limits and the fault checks, which only makes it quicker.
"""

import numpy as np

from followsuit.laws.neural_smc.features import directions

NODES = 4


def clip(value, limit):
    return np.minimum(np.maximum(value, -limit), limit)


def dot(a, b):
    return np.einsum("ijk,ijk->ij", a, b)


class NumpyLaw:
    """`model(q, v)` gives D (arm, joint, joint) and C v + G (arm, joint). The arms start at rest."""

    def __init__(self, scenario, start, model):
        (group,) = scenario.system.groups
        self.p = group.law.parameters(scenario.system.design(group))
        self.limit, self.damping, self.friction = (
            group.model.torque_limit,
            group.model.value("viscous"),
            group.model.value("coulomb"),
        )
        self.h, self.model, self.r = scenario.system.sample_time, model, np.array(start)
        arms, n = self.r.shape
        self.r_rate, self.e, self.e_rate, self.z, self.v, self.y = np.zeros((6, arms, n))
        self.W, self.f = np.zeros((2, arms, n, 5 + n + 2 * NODES))
        self.u = [directions(seed, NODES, n).T for seed in (0, 2)]
        self.phases = np.random.default_rng(1).uniform(0, 2 * np.pi, NODES)
        self.torque = self.p["mass_scale"] * model(self.r, self.v)[1]

    def features(self, nodes, v, a, bias, inertial):
        phi = np.empty_like(self.W)
        parts = [a / v.shape[1] ** 0.5, nodes, nodes * (a @ self.u[1])]
        phi[:, :, 0], phi[:, :, 1:-4] = 4.0, np.concatenate(parts, axis=1)[:, None]
        phi[:, :, -4], phi[:, :, -3] = 1.5 * v, clip(v / 0.025, 1)
        phi[:, :, -2], phi[:, :, -1] = 0.3 * bias / self.p["mean_inertia"], inertial / self.p["mean_inertia"]
        return phi

    def step(self, q, position, velocity, acceleration):
        """The torques (arm, joint) for the measured angles and the target's motion."""
        p, h, r_rate = self.p, self.h, self.r_rate
        w, M, A = p["bandwidth"], p["least_inertia"], p["catch_up_acceleration"]
        d = self.r - position
        closing = np.sign(d) * np.minimum(np.sqrt(A * np.abs(d) + (A / w) ** 2) - A / w, p["catch_up_speed"])
        r_acceleration = acceleration + clip(2 * w * (velocity - r_rate - closing), A)

        pole, surprise = np.exp(-5 * w * h), q - self.r - self.e - h * self.e_rate
        e = self.e = q - self.r - pole**2 * surprise
        e_rate = self.e_rate = self.e_rate + (1 - pole) ** 2 / h * surprise
        v, s = r_rate + e_rate, e_rate + 0.4 * w * e + 0.02 * w**2 * self.z
        feedback = -w * (0.4 * e_rate + 0.3 * s) - 0.02 * w**2 * e
        a, measured = r_acceleration + clip(feedback, 10), (v - self.v) / h

        D, bias = self.model(q, v)
        bias, size = p["mass_scale"] * bias, p["mean_inertia"]
        inertial = p["mass_scale"] * (D @ np.stack([a, measured], axis=2))
        known = bias + self.damping * v + self.friction * clip(r_rate / 0.025, 1)
        nodes = (3 / NODES) ** 0.5 * np.cos(q @ self.u[0] + self.phases)
        phi = self.features(nodes, r_rate, r_acceleration, bias, inertial[:, :, 0])
        direct = feedback - clip(feedback, 10) - 0.3 * w * s - clip(w * s, p["switching_gain"])
        wanted = inertial[:, :, 0] + known - self.damping * s + M * direct + dot(self.W, phi)
        torque = clip(wanted, self.limit)
        free = (torque == wanted).all(axis=1, keepdims=True)

        share = 1 - np.exp(-2.5 * w * h)
        self.y += share * (self.torque - inertial[:, :, 1] - known - self.y)
        self.f += share * (phi - self.f)
        self.f[:, :, -1] += share * (inertial[:, :, 1] - inertial[:, :, 0]) / (2 * size)
        step = h * w * (0.8 * (self.y - dot(self.W, self.f)) - 0.15 * w * M * free * s)
        step /= np.maximum(dot(self.f, self.f), 1)
        kept = (1 - 0.03 * h) / np.maximum(dot(self.W, self.W) / self.limit**2, 1)
        self.W = kept[..., None] * self.W + step[..., None] * self.f
        self.W[:, :, -1] = np.clip(self.W[:, :, -1], -0.7 * size, 1.5 * size)

        self.r = self.r + h * (r_rate + h / 2 * r_acceleration)
        self.r_rate, self.z, self.v, self.torque = (
            r_rate + h * r_acceleration,
            self.z + h * free * e,
            v,
            torque,
        )
        return torque
