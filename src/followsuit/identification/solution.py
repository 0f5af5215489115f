"""Least squares that leaves at its nominal value whatever the data do not show."""

from dataclasses import dataclass

import numpy as np

from followsuit.identification.nodes import families
from followsuit.identification.regression import family_sizes, inflation, posterior
from followsuit.identification.sums import Sums
from followsuit.identification.terms import Terms
from followsuit.parameters import Array
from followsuit.plants.residual import Residual

ROUNDS = 12
NOISE_FLOOR = 1e-4
"""No equation is trusted beyond this share of its joint's torque."""
NOISE_SHARE = 0.1
"""A direction of θ is not fitted if noise in the angles makes up more than this of its excitation."""
OPENING = 30
"""The first round's prior is so much wider, lest a large error in the nominal model pass for noise."""
DELAY = 0.01
"""The size (s) to expect of the delay between a torque's stamp and its effect."""


@dataclass(frozen=True, eq=False)
class Solution:
    theta: Array
    covariance: Array
    prior: Array
    """(parameter,): the standard deviation that was assumed before the data."""
    delay: float
    network: Residual | None
    """With every node, also those of no weight."""

    def torque(self, A: Array) -> Array:
        """What the model says that `Rows.torque` is."""
        size = len(self.theta)
        rigid = A[..., :size] @ self.theta + self.delay * A[..., size]
        return rigid + (A[..., size + 1 :] * self.network.weights).sum(axis=2) if self.network else rigid


def solve(sums: Sums) -> Solution:
    """The most probable parameters, under a wide prior about the nominal ones.

    Each round estimates anew each joint's noise, and the size of each family of weights.
    """
    terms, size, shared = sums.terms, sums.terms.size, sums.shared
    torque = np.sqrt(sums.squared_torque / np.maximum(sums.count, 1))
    torque = np.where(torque > 1e-6 * torque.max(), torque, torque.max() or 1.0)
    viscous = np.arange(size)[-2 * terms.joints : -terms.joints]
    speed = np.sqrt(sums.products[range(terms.joints), viscous, viscous] / np.maximum(sums.count, 1))
    friction = np.concatenate([torque / np.where(speed > 0, speed, 1.0), torque])
    expected = np.concatenate([terms.scale, np.maximum(friction, terms.nominal[-len(friction) :])])
    kinds = families(sums.network)[sums.nodes] if sums.network else sums.nodes
    family = (kinds + 4 * np.arange(terms.joints)[:, None]).ravel()
    prior = np.concatenate([OPENING * expected, [DELAY], 0.03 * torque[family // 4]])

    variance = (0.03 * torque) ** 2
    for _ in range(ROUNDS):
        used = prior.copy()
        mean, inverse = posterior(*_normal_equations(sums, variance, used))
        change, covariance = used * mean, used * inverse * used[:, None]
        variance = _variance(sums, change, covariance, variance) + (NOISE_FLOOR * torque) ** 2
        # A parameter that the data move far was wrongly assumed to be near its nominal value.
        prior[:size] = np.maximum(expected, np.abs(change[:size]))
        sizes = family_sizes(family, change[shared:], inverse.diagonal()[shared:])[family]
        prior[shared:] = np.clip(sizes, 1e-9 * torque[family // 4], torque[family // 4])

    change = _physical(terms, change, covariance)
    theta, network = terms.nominal + change[:size], None
    theta[terms.inertial :] = np.maximum(theta[terms.inertial :], 0)
    if sums.network:
        weights = np.zeros_like(sums.network.weights)
        np.put_along_axis(weights, sums.nodes, change[shared:].reshape(sums.nodes.shape), axis=1)
        weights[np.abs(weights) < NOISE_FLOOR * torque[:, None]] = 0
        network = Residual(sums.network.centres, sums.network.sharpness, weights)
    return Solution(theta, covariance[:size, :size], used[:size], float(change[size]), network)


def _normal_equations(sums: Sums, variance: Array, prior: Array) -> tuple[Array, Array]:
    """In units of the prior. Noise in Y would pass for excitation, so directions that it rules are cut."""
    from scipy.linalg import eigh

    H, pull, size = np.zeros((len(prior), len(prior))), np.zeros(len(prior)), sums.terms.size
    for joint, products in enumerate(sums.products / variance[:, None, None]):
        columns = sums.columns(joint)
        H[np.ix_(columns, columns)] += products[:-1, :-1]
        pull[columns] += products[:-1, -1]
    H, pull = prior * H * prior[:, None], prior * pull
    H += 1e-14 * np.diag(H.diagonal())  # Rounding must not leave it indefinite.
    noise = np.tensordot(1 / variance, sums.noise, 1) * np.outer(prior[:size], prior[:size])
    shares, directions = eigh(noise, H[:size, :size] + np.eye(size))
    cut = np.zeros((len(H), np.count_nonzero(shares > NOISE_SHARE)))
    cut[:size] = np.linalg.qr(directions[:, shares > NOISE_SHARE])[0]
    H -= cut @ (cut.T @ H)
    H -= (H @ cut) @ cut.T
    return H + 1e-14 * H.max() * (cut @ cut.T), pull - cut @ (cut.T @ pull)


def _variance(sums: Sums, change: Array, covariance: Array, assumed: Array) -> Array:
    """Of each joint's equations, raised where neighbouring errors are alike and so do not average out."""
    variance = assumed.copy()
    for joint in np.flatnonzero(sums.count).tolist():
        columns, products = sums.columns(joint), sums.products[joint]
        mix = np.append(change[columns], -1)
        square = max(mix @ products @ mix, 0) / sums.count[joint]
        fitted = (covariance[np.ix_(columns, columns)] * products[:-1, :-1]).sum() / assumed[joint]
        step = max(mix @ sums.steps[joint] @ mix, 0) / max(sums.pairs[joint], 1)
        free = max(1 - fitted / sums.count[joint], 0.1)
        variance[joint] = square / free * inflation(square, step)
    return variance


def _physical(terms: Terms, change: Array, covariance: Array) -> Array:
    """The nearest solution whose friction and armature are not negative, and whose D is definite at
    `terms.poses`. Each round adds the worst direction of D at each failing pose as a linear constraint.
    """
    from scipy.optimize import nnls

    size = terms.size
    deviation = np.sqrt(covariance.diagonal())
    sizes, axes = np.linalg.eigh(covariance / np.outer(deviation, deviation))
    root = deviation[:, None] * axes * np.sqrt(np.maximum(sizes, 0))
    nominal = terms.inertia @ terms.nominal
    weigh = 1 / np.sqrt(np.diagonal(nominal, axis1=1, axis2=2))
    C, least, moved = np.eye(size)[terms.inertial :], np.zeros(size - terms.inertial), change
    for _ in range(40):
        # The shortest z with E z ≥ short, as a non-negative least-squares problem (Lawson and Hanson).
        E, short = C @ root[:size], least - C @ (terms.nominal + change[:size])
        if (short > 0).any():
            system = (np.column_stack([E, short]) / np.linalg.norm(E, axis=1, keepdims=True)).T
            far = max(system[-1].max(), 1.0)
            system[-1] /= far
            rest = system @ nnls(system, np.eye(len(system))[-1], maxiter=30 * len(C))[0]
            moved = change + far * root @ rest[:-1] / (1 - rest[-1])
        D = terms.inertia @ (terms.nominal + moved[:size])
        values, vectors = np.linalg.eigh(weigh[:, None] * D * weigh[..., None])
        failing = np.argsort(values[:, 0])[: min(np.count_nonzero(values[:, 0] < 1e-6), 20)]
        if not len(failing):
            break
        u = (weigh * vectors[..., 0])[failing]
        cuts = np.einsum("pi,pijk,pj->pk", u, terms.inertia[failing], u)
        margin = np.minimum(np.linalg.norm(cuts @ root[:size], axis=1), cuts @ terms.nominal)
        C, least = np.vstack([C, cuts]), np.append(least, np.maximum(margin, 2e-6))
    return moved
