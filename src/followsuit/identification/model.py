"""An identified model of an arm."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.identification.model_file import describe, save
from followsuit.identification.rotors import hidden_rotors, with_rotors
from followsuit.identification.solution import Solution
from followsuit.identification.terms import Terms
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.drive import RIGID, friction
from followsuit.plants.residual import Residual

REVEALED = 0.1
"""A parameter is revealed if the data cut its uncertainty to this share of what was assumed before."""


class Estimate(NamedTuple):
    """A base parameter: the sum of `parts`, each a parameter's name with its factor."""

    value: float
    error: float
    """The standard error."""
    nominal: float
    unit: str
    revealed: bool
    parts: Mapping[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class ArmModel:
    """τ = (D + diag armature) q'' + C q' + G + viscous q' + coulomb sign(q') + network(q, q')."""

    arm: Arm
    """The arm that the log shows."""
    parameters: Mapping[str, Estimate]
    """The base parameters by name, such as "elbow Izz"."""
    network: Residual | None
    delay: float
    """Seconds from a torque's stamp to its effect. It belongs to the log, and no controller uses it."""
    inferred_rotors: tuple[str, ...]
    """The joints whose rotor no motion can tell from its link. It is given what the links do not explain."""

    @classmethod
    def of(cls, terms: Terms, solution: Solution) -> Self:
        (named, K), labels, parameters = terms.base, terms.labels, {}
        for lead, row in zip(named, K, strict=True):
            error = float(np.sqrt(max(row @ solution.covariance @ row, 0)))
            sizes = np.abs(row) * solution.prior
            parts = {labels[k][0]: float(row[k]) for k in np.flatnonzero(sizes > 1e-5 * sizes.max())}
            revealed = bool(error < REVEALED * np.linalg.norm(sizes))
            value, nominal = float(row @ solution.theta), float(row @ terms.nominal)
            parameters[labels[lead][0]] = Estimate(value, error, nominal, labels[lead][1], revealed, parts)
        network = solution.network
        if network:
            used = network.weights.any(axis=0)
            network = Residual(network.centres[used], network.sharpness[used], network.weights[:, used])
            network = network if used.any() else None
        arm = terms.arm.with_dynamics(*terms.split(with_rotors(terms, solution)), network)
        inferred = tuple(arm.joints[joint] for joint in hidden_rotors(terms))
        return cls(arm, parameters, network, solution.delay, inferred)

    @property
    def drive(self) -> dict[str, list[float]]:
        """Each joint's rotor inertia and friction: a value for the key `plant.drive`."""
        return {name: self.arm.value(name).tolist() for name in RIGID}

    @property
    def unrevealed(self) -> list[str]:
        """The base parameters that the motion did not show well. They lean on their nominal values."""
        return [name for name, estimate in self.parameters.items() if not estimate.revealed]

    def torque(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """The torque that a motion needs. Each argument, and the result, is (joint, batch)."""
        arm, p = self.arm, self.arm.constants()
        angle, rate, push = (SX.sym(letter, len(arm.joints)) for letter in "qva")
        torque = arm.inverse_dynamics(angle, rate, rate, push, p) + friction(rate, p)
        motion = (np.asarray(part, dtype=float).reshape(len(arm.joints), -1) for part in (q, v, a))
        return ca.Function("torque", [angle, rate, push], [torque])(*motion).full()

    def friction(self, joint: int, speeds: Array) -> Array:
        """The part of one joint's torque that depends on its own velocity alone."""
        arm, network = self.arm, self.network
        viscous, coulomb = (arm.value(name)[joint] for name in ("viscous", "coulomb"))
        torque = viscous * speeds + coulomb * np.sign(speeds)
        if network is None:
            return torque
        states = np.zeros((2 * len(arm.joints), len(speeds)))
        states[len(arm.joints) + joint] = speeds
        in_velocity = ~network.sharpness[:, : len(arm.joints)].any(axis=1)
        return torque + network.weights[joint] * in_velocity @ network.nodes(states)

    def table(self) -> dict[str, object]:
        """The content of a model file. It is also a value for `plant.identified` and `plant.model`."""
        found = {name: estimate._asdict() for name, estimate in self.parameters.items()}
        return describe(self.arm, self.network) | {"base_parameters": found}

    def save(self, path: str | PathLike[str]) -> Path:
        """Writes the model file, which `plant.identified` and `plant.model` can name."""
        return save(path, self.table())

    def __repr__(self) -> str:
        return f"<Model: {len(self.parameters)} base parameters, {len(self.unrevealed)} not revealed>"
