"""The hidden layer of the network: fixed functions with the shape of an arm's dynamics."""

from collections.abc import Callable
from typing import NamedTuple

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import clip
from followsuit.parameters import Array
from followsuit.plants.plant import Symbols

CREEP = 0.025
"""The speed (rad/s) over which Coulomb friction is taken to change its sign."""


class Features(NamedTuple):
    """φ_j, for joint j, is `shared` (feature, 1) followed by row j of `own` (joint, feature)."""

    shared: SX
    own: SX

    def matrix(self) -> SX:
        """φ, with a row for each joint."""
        return ca.horzcat(ca.repmat(self.shared.T, self.own.shape[0], 1), self.own)

    def halfway(self, other: "Features") -> "Features":
        return Features((self.shared + other.shared) * 0.5, (self.own + other.own) * 0.5)


def soft_sign(v: SX) -> SX:
    """sign(v), with a ramp through zero."""
    return clip(v * (1 / CREEP), 1)


def directions(seed: int, count: int, joints: int) -> Array:
    """Fixed random rows of about unit length. The scenario's seed does not change the law."""
    return np.random.default_rng(seed).normal(size=(count, joints)) / np.sqrt(joints)


def fourier(q: SX, count: int, p: Symbols) -> SX:
    """√(3/count) cos(u·q + b), for random directions u and phases b."""
    phases = np.random.default_rng(1).uniform(0, 2 * np.pi, count)
    return np.sqrt(3 / count) * ca.cos(SX(directions(0, count, q.numel())) @ q + phases)


def gaussian(q: SX, count: int, p: Symbols) -> SX:
    """The paper's Gaussian nodes, at random places in the joints' travel, normalised."""
    centres = np.random.default_rng(0).uniform(-1, 1, (count, q.numel()))
    place = (q - p["middle"]) / p["half_travel"]
    distances = ca.vertcat(*(ca.sumsqr(place - centre) for centre in centres)) * (4 / q.numel())
    nodes = ca.exp(ca.mmin(distances) - distances)
    return nodes * (1.2 / ca.norm_2(nodes))


NODES: dict[str, Callable[[SX, int, Symbols], SX]] = {"fourier": fourier, "gaussian": gaussian}


def features(nodes: SX, v: SX, a: SX, bias: float) -> Features:
    """Terms for gravity, inertia and friction, from `nodes` that depend on the angles.

    A large `bias` takes most of each update, so that the others learn only what persists.
    """
    shared = ca.vertcat(bias, a * v.numel() ** -0.5, nodes, nodes * _projected(2, nodes, a))
    return Features(shared, ca.horzcat(1.5 * v, soft_sign(v)))


def coriolis(nodes: SX, v: SX) -> SX:
    """Terms that are quadratic in the velocities."""
    return nodes * _projected(3, nodes, v) * _projected(4, nodes, v) * (1 / 3)


def _projected(seed: int, nodes: SX, vector: SX) -> SX:
    return SX(directions(seed, nodes.numel(), vector.numel())) @ vector
