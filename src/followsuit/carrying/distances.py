"""Distances between many pairs of convex hulls at once, by Gilbert, Johnson and Keerthi's method."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from followsuit.parameters import Array, Indices

ACCURACY = 1e-5
"""Metres."""
_MOST_STEPS = 40


def distances(
    support: Callable[[Indices, Array], Array], start: Array, wanted: Callable[[Indices, Array, Array], Array]
) -> Array:
    """The distance from the origin to each of many convex sets, or zero if it is inside.

    For two hulls, the set is that of the differences of their points. `support(sets, directions)` gives
    each set's farthest point in a direction, and `start` has a point of each. `wanted(sets, least, most)`
    says which are still of interest, given bounds on their distances. The others keep their upper bounds.
    """
    found, active = np.linalg.norm(start, axis=1), np.arange(len(start))
    nearest, simplex = start, np.repeat(start[:, None], 3, axis=1)
    for _ in range(_MOST_STEPS):
        new, most = support(active, -nearest), found[active]
        least = np.einsum("ij,ij->i", new, nearest) / np.maximum(most, 1e-30)
        going = (most - np.maximum(least, 0) > ACCURACY) & wanted(active, least, most)
        if not going.any():
            break
        active = active[going]
        nearest, simplex = _nearest(new[going], simplex[going])
        found[active] = np.linalg.norm(nearest, axis=1)
    return found


def _nearest(new: Array, old: Array) -> tuple[Array, Array]:
    """The point nearest to the origin among the faces that have the `new` corner, and that face's corners."""
    nearest, simplex, edges = new.copy(), np.repeat(new[:, None], 3, axis=1), old - new[:, None]
    least = np.einsum("ij,ij->i", new, new)
    products, towards = edges @ edges.transpose(0, 2, 1), -edges @ new[..., None]
    products += 1e-14 * np.eye(3)
    for size in (1, 2, 3):
        for face in map(list, combinations(range(3), size)):
            shares = np.linalg.solve(products[:, face][:, :, face], towards[:, face])[..., 0]
            point = new + np.einsum("ik,ikj->ij", shares, edges[:, face])
            square = np.einsum("ij,ij->i", point, point)
            better = (shares > 0).all(axis=1) & (shares.sum(axis=1) <= 1) & (square < least * (1 - 1e-9))
            nearest[better], least[better] = point[better], square[better]
            if size < 3:  # Within a tetrahedron, the search is over.
                simplex[better, 1:] = old[better][:, [face[0], face[-1]]]
    return nearest, simplex
