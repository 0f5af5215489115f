"""Checks `[nearby]` and `[safety]` against the rest of a scenario."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from casadi import SX

from followsuit import limits
from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.engine.tape import stack
from followsuit.errors import ScenarioError
from followsuit.network.graph import Graph
from followsuit.network.nearby import Nearby
from followsuit.parameters import Array
from followsuit.phrases import quote, suggest
from followsuit.simulation.system import Group

_ADD = 'Add [nearby], as in position = ["x", "y"] and range = 2.0.'


def check_nearby(tables: Mapping[str, Any], groups: Sequence[Group], by_distance: bool) -> None:
    nearby, safety = tables.get("nearby"), tables.get("safety")
    if nearby is None:
        if safety or by_distance:
            raise ScenarioError("safety" if safety else "graph.kind", "It needs the agents' positions.", _ADD)
        return
    for plant in (each for group in groups for each in (group.plant, group.model)):
        known = dict.fromkeys([*plant.states, *plant.outputs])
        if unknown := [name for name in nearby.position if name not in known]:
            cause = f"There is no state or output {quote(unknown[0])}."
            raise ScenarioError("nearby.position", cause, suggest(unknown[0], known))
    if safety and nearby.range <= safety.distance:
        cause = "The agents would not see each other until they were too close."
        raise ScenarioError("nearby.range", cause, f"Raise it to about {5 * safety.distance:g}.")
    if by_distance and tables.get("links"):
        raise ScenarioError("links", "Edges that come and go by distance are ideal.", "Remove the table.")
    if by_distance and any(group.cost.R_neighbour.any() for group in groups):
        raise ScenarioError("cost.R_neighbour", "It needs a graph with fixed edges.", "Remove it.")


def at_the_start(pinned: Graph, nearby: Nearby, groups: Sequence[Group], initial: Array) -> Graph:
    """The graph by distance at time zero, from which laws design their gains."""
    from scipy.spatial import KDTree

    places = np.zeros((pinned.agents, len(nearby.position)))
    for group in groups:
        plant, count = group.plant, len(group.agents)
        x, p = SX.sym("x", len(plant.states)), Packed(plant.parameters, count)
        position = Points([x, p.vector], stack(*map(plant.signals(x, p.symbols).get, nearby.position)))
        places[group.agents] = position(count, initial[group.agents, : x.numel()].T, p.values).T
    tree = KDTree(places)
    if (
        crowded := tree.query(places, [limits.NEARBY + 2], distance_upper_bound=nearby.range)[0] < np.inf
    ).any():
        cause = f"Agent {crowded.argmax() + 1} starts with over {limits.NEARBY} others in range."
        raise ScenarioError("nearby.range", cause, "Lower it, or spread the agents out.")
    first, second = tree.query_pairs(nearby.range, output_type="ndarray").T + 1
    senders, receivers = np.concatenate([first, second]), np.concatenate([second, first])
    return Graph(senders, receivers, agents=pinned.agents).pin(pinned.leader_gains)
