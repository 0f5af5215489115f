"""Tells when gains on the local error alone are too weak for a graph with cycles."""

import numpy as np

from followsuit.laws.law import Design
from followsuit.laws.lqr.gains import Gains
from followsuit.laws.riccati import decay_rates

LARGEST = 300
"""Agents. Larger graphs are not examined."""


def cycle_notes(design: Design, gains: Gains) -> list[str]:
    """Like agents on this graph have the modes A - μ B K, for each eigenvalue μ of diag(h)⁻¹ (L + B)."""
    graph = design.graph
    if graph.agents > LARGEST or design.phases:
        return []
    shares = np.linalg.eigvals(graph.pinned_laplacian().toarray() / graph.degree[:, None])
    weakest = shares[shares.real.argmin()]
    steady = (gains.A[0] == gains.A).all() and (gains.feedback[0] == gains.feedback).all()
    times = slice(1 if steady else None)
    if (
        weakest.real > 0.5
        or decay_rates(gains.A[times] - weakest * gains.feedback[times], gains.step).min() > 0
    ):
        return []
    return [
        f"The graph's cycles leave its slowest mode {weakest.real:.2g} of the designed gain, which may be "
        "too little to keep it stable. Pin more agents, or name plant.outputs, which relays the leader."
    ]
