"""Slow, plain computations with SciPy that share nothing with the package's learning."""

import numpy as np
from scipy import linalg, optimize


class LinearNetwork:
    """A scenario with one linear plant, under gains u_i = -K_i e_i."""

    def __init__(self, scenario):
        system = scenario.system
        self.cost, self.agents = system.groups[0].cost, system.graph.agents
        A, B = (np.array(scenario.get(f"plant.{name}"), dtype=float) for name in "AB")
        self.n, self.H = len(A), system.graph.pinned_laplacian().toarray()
        self.A = np.kron(np.eye(self.agents), A)
        self.B = [np.kron(row[:, None], B.reshape(len(A), -1)) for row in np.eye(self.agents)]
        self.C = [np.kron(row, np.eye(len(A))) for row in self.H]

    def gains(self, policy):
        return [
            -policy.control(i + 1, np.zeros((self.n, self.n)), np.eye(self.n)) for i in range(self.agents)
        ]

    def without(self, i, K):
        """The dynamics and the running cost that agent i faces."""
        F = [gain @ C for gain, C in zip(K, self.C, strict=True)]
        others = [j for j in range(self.agents) if j != i]
        weight = sum(F[j].T @ self.cost.R_neighbour @ F[j] for j in others if self.H[i, j])
        return self.A - sum(self.B[j] @ F[j] for j in others), self.C[i].T @ self.cost.Q @ self.C[i] + weight

    def own_cost(self, i, K, gain):
        """For starts in the unit box."""
        (A, Q), F = self.without(i, K), gain.reshape(K[i].shape) @ self.C[i]
        closed = A - self.B[i] @ F
        if np.linalg.eigvals(closed).real.max() >= 0:
            return 1e12
        return np.trace(linalg.solve_continuous_lyapunov(closed.T, -Q - F.T @ self.cost.R @ F)) / 3

    def local_gap(self, i, K):
        """The share of its cost that agent i saves with the best gain that BFGS finds."""
        now = self.own_cost(i, K, K[i])
        assert now < 1e12, "The closed loop is unstable."
        return 1 - optimize.minimize(lambda gain: self.own_cost(i, K, gain) / now, K[i].ravel()).fun

    def nash_gap(self, i, K):
        A, Q = self.without(i, K)
        best = linalg.solve_continuous_are(A, self.B[i], (Q + Q.T) / 2, self.cost.R)
        return 1 - np.trace(best) / 3 / self.own_cost(i, K, K[i])


def van_der_pol_costs(control, count=256, seed=0):
    """The bundled ring's summed cost over 60 s and its last tracking error, for random starts, by RK4.

    `control(x, e)` maps arrays (agent, state, start) to inputs (agent, start).
    """
    b, step, rng = np.array([0, 1.0, 1.5, -0.7, 0.5, -1.2])[:, None], 0.1, np.random.default_rng(seed)

    def rate(x, law):
        e = x[1:] - np.roll(x[1:], 1, axis=0)
        e[2] += x[3] - x[0]
        u = np.vstack([0 * x[0, 0], law(x[1:], e)])
        drift = np.stack([x[:, 1], (1 - x[:, 0] ** 2) * x[:, 1] - x[:, 0] + b * u], axis=1)
        return drift, (e**2).sum(axis=(0, 1)) + 1.1 * (u**2).sum(axis=0)

    def run(x, law, steps):
        cost, path = 0, []
        for _ in range(steps):
            k1, c1 = rate(x, law)
            k2, c2 = rate(x + step / 2 * k1, law)
            k3, c3 = rate(x + step / 2 * k2, law)
            k4, c4 = rate(x + step * k3, law)
            x, cost = (
                x + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4),
                cost + step / 6 * (c1 + 2 * c2 + 2 * c3 + c4),
            )
            path.append(x[0, :, 0])
        return x, cost, np.array(path)

    cycle = run(np.tile([[2.0], [0.0]], (6, 1, 1)), lambda x, e: 0 * e[:, 0], 200)[2]
    x = (
        cycle[rng.integers(len(cycle), size=count)].T
        + rng.uniform(-1, 1, (6, 2, count)) * (b != 0)[..., None]
    )
    x, cost, _ = run(x, control, 600)
    return cost, np.abs(x[1:] - x[0]).max(axis=(0, 1))


def as_control(policy, limit=np.inf):
    """A ring's policy, as `van_der_pol_costs` takes it. The actuators clip it at `limit`."""

    def control(x, e):
        inputs = [policy.control(i + 1, x[i], e[i], dict(enumerate(e, 1)))[0] for i in range(len(x))]
        return np.clip(inputs, -limit, limit)

    return control


BEST_LINEAR = np.array([[1.28, 1.83], [1.40, 1.86], [-1.22, -1.43], [1.28, 1.56], [-1.08, -1.52]])
"""Gains near those that minimise the ring's summed cost. benchmarks/learning.py searches from them."""


def linear_control(K):
    return lambda x, e: -np.einsum("as,ask->ak", K, e)
