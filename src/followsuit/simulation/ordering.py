"""The order in which a group's agents take their lanes. It depends on neither the width nor the threads."""

import casadi as ca
import numpy as np

from followsuit.engine.program import SUMMED
from followsuit.parameters import Indices
from followsuit.simulation.equations import AgentEquations
from followsuit.simulation.system import System

MANY = 64
"""Fewer agents than this stay in the order of their numbers."""
WINDOW = 1024
"""Agents are sorted by degree within runs of this many, so that near ones stay near."""
WORTHWHILE = 0.85
"""Sorting scatters neighbours that were side by side, so it must leave at most this share of the slots."""


def order_of(system: System, equations: AgentEquations, agents: Indices) -> Indices | None:
    """Rows of `agents`, or None to leave them as they are."""
    if len(agents) < MANY:
        return None
    return _by_place(system, equations, agents) if system.nearby else _by_degree(system, agents)


def _by_place(system: System, equations: AgentEquations, agents: Indices) -> Indices | None:
    """Along strips of space, so that the lanes of a block hear the same few others."""
    assert system.nearby is not None
    rows = np.flatnonzero(ca.which_depends(equations.position, equations.x, 1, False))[:3]
    if not len(rows):
        return None
    along, *across = system.initial[agents][:, rows].T
    return np.lexsort((along, *(np.floor(axis / (2 * system.nearby.range)) for axis in across)))


def _by_degree(system: System, agents: Indices) -> Indices | None:
    """A block visits as many edge slots as its agent with the most neighbours has."""
    graphs = {system.edges(physical) for physical in (False, True)}
    degrees = sum(np.bincount(g.receivers[g.senders > 0], minlength=g.agents + 1)[agents + 1] for g in graphs)
    degrees, rows = np.asarray(degrees), np.arange(len(agents))
    order = np.argsort(rows // WINDOW * (degrees.max() + 1) + degrees, kind="stable")
    before, after = (np.maximum.reduceat(own, rows[::SUMMED]).sum() for own in (degrees, degrees[order]))
    return order if after < WORTHWHILE * before else None
