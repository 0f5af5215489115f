"""All that least squares needs to remember of any number of equations."""

import numpy as np

from followsuit.identification.rows import Rows
from followsuit.identification.terms import Terms
from followsuit.parameters import Array
from followsuit.plants.residual import Residual


class Sums:
    """For each joint, products of its columns: Y, the torque's rate, the nodes that it may use, and last
    the torque that the nominal model leaves over.
    """

    def __init__(self, terms: Terms, network: Residual | None) -> None:
        self.terms, self.network, n = terms, network, terms.joints
        self.shared = terms.size + 1
        self.nodes = np.nonzero(network.weights)[1].reshape(n, -1) if network else np.zeros((n, 0), int)
        width = self.shared + self.nodes.shape[1] + 1
        self.products, self.steps = np.zeros((2, n, width, width))
        """Of the rows, and of the differences between neighbouring ones."""
        self.noise = np.zeros((n, terms.size, terms.size))
        self.count, self.pairs, self.squared_torque = np.zeros((3, n))
        self._last, self._last_usable = np.zeros((n, 1, width)), np.zeros((n, 1), bool)

    def add(self, rows: Rows, kept: float = 1.0) -> None:
        """`kept` is the share of what came before that is remembered."""
        usable, A = rows.usable.T, rows.A.swapaxes(0, 1)
        left = rows.torque.T - A[..., : self.terms.size] @ self.terms.nominal
        nodes = np.take_along_axis(A, self.shared + self.nodes[:, None], axis=2)
        columns = np.concatenate([A[..., : self.shared], nodes, left[..., None]], axis=2)
        paired = usable & np.concatenate([self._last_usable, usable[:, :-1]], axis=1)
        steps = np.diff(columns, axis=1, prepend=self._last)
        self._last, self._last_usable = columns[:, -1:], usable[:, -1:]
        for total, more in (
            (self.products, _products(columns, usable)),
            (self.steps, _products(steps, paired)),
            (self.noise, _products(rows.noise.swapaxes(0, 1), usable)),
            (self.count, usable.sum(axis=1)),
            (self.pairs, paired.sum(axis=1)),
            (self.squared_torque, (usable * rows.torque.T**2).sum(axis=1)),
        ):
            total *= kept
            total += more

    def columns(self, joint: int) -> np.ndarray:
        """Where this joint's columns stand among the unknowns: θ, the delay, then each joint's weights."""
        own = self.nodes.shape[1]
        return np.concatenate([np.arange(self.shared), self.shared + joint * own + np.arange(own)])


def _products(columns: Array, used: np.ndarray) -> Array:
    chosen = columns * used[..., None]
    return chosen.mT @ chosen
