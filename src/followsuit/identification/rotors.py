"""Splits between a rotor and its link an inertia that no motion can split.

The first joint's rotor turns just as its link does. So does that of a second joint at right angles to it.
"""

import numpy as np

from followsuit.identification.solution import Solution
from followsuit.identification.terms import Terms
from followsuit.parameters import Array

MISFIT = 0.1
"""How far a base parameter may be from what `_link_changes` can explain, as a share of its plausible size."""
MASS_ERROR, LOAD_SIZE = 0.3, 100.0
"""The error to expect in all masses, as a share, and the load, as a multiple of the link that carries it."""


def hidden_rotors(terms: Terms) -> list[int]:
    """The joints whose rotor is no base parameter of its own."""
    named = terms.base[0].tolist()
    return [joint for joint in range(terms.joints) if terms.inertial + joint not in named]


def with_rotors(terms: Terms, solution: Solution) -> Array:
    """θ with the same torques, in which each hidden rotor has the inertia that the links do not explain."""
    (named, K), theta = terms.base, solution.theta.copy()
    rotors = terms.inertial + np.array(hidden_rotors(terms), dtype=int)
    shares = K[:, rotors] * (np.abs(K[:, rotors]) > 1e-2)
    change = K @ (theta - terms.nominal)
    plain = (named < terms.inertial) & ~shares.any(axis=1)
    excess = change - _link_changes(terms, change, np.diag(K @ solution.covariance @ K.T), plain)
    inertias = np.maximum(terms.nominal[rotors] + np.linalg.lstsq(shares, excess)[0], 0)
    if terms.arm.has_drive:  # A direct drive stays one.
        inertias *= terms.nominal[rotors] > 0
    theta[named] += K[:, rotors] @ (theta[rotors] - inertias)
    theta[rotors] = inertias
    theta[terms.inertial :] = np.maximum(theta[terms.inertial :], 0)
    return theta


def _link_changes(terms: Terms, change: Array, variance: Array, plain: np.ndarray) -> Array:
    """The change of every base parameter that one factor on all masses and a load on the tool would make.

    Those two are fitted to the `change` of the `plain` base parameters, which hold no rotor.
    """
    K, scale = terms.base[1][:, : terms.inertial], terms.scale[: terms.inertial]
    tool = slice(10 * terms.arm.tool_body, 10 * terms.arm.tool_body + 10)
    causes = np.column_stack(
        [MASS_ERROR * K @ terms.nominal[: terms.inertial], LOAD_SIZE * (K * scale)[:, tool]]
    )
    spread = np.sqrt(variance + (MISFIT * np.linalg.norm(K * scale, axis=1)) ** 2)[plain]
    A = causes[plain] / spread[:, None]
    return causes @ np.linalg.solve(A.T @ A + np.eye(A.shape[1]), A.T @ (change[plain] / spread))
