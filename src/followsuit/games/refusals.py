"""Refuses systems for which the game is not defined, or in which every cost is infinite."""

from collections.abc import Sequence

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.games.leader_samples import LeaderSamples
from followsuit.games.model import Model
from followsuit.limits import GAME_STATES
from followsuit.parameters import Array
from followsuit.phrases import name_agents
from followsuit.simulation.system import System


def check_scope(system: System) -> None:
    for key, used, what in (
        ("graph.phases", system.phases, "a switching graph"),
        ("agents.offsets", system.paths, "offsets that move"),
        ("plant.outputs", any(group.model.output_map for group in system.groups), "outputs"),
        ("plant.angles", system.wrapped, "angles that wrap"),
        ("leader.file", system.leader.pieces, "a recorded leader"),
    ):
        if used:
            fix = "Learn without it. To run with it, name the saved policy in controller.file."
            raise ScenarioError(key, f"The game is not defined for {what}.", fix)
    if system.initial.size > GAME_STATES:
        cause = f"The network has {system.initial.size:,} states in all."
        raise ScenarioError("graph", cause, f"Learning and verification take at most {GAME_STATES:,}.")
    if not system.spread.any():
        cause = "The box of starts has no width."
        raise ScenarioError("agents.spread", cause, "Give it a positive half-width.")


def check_formation(
    places: Sequence[tuple[Model, int]], leader: LeaderSamples, offsets: Array, sizes: Array
) -> None:
    """Zero input must keep zero error, or else every policy has an infinite cost."""

    def drift(place: tuple[Model, int], offset: Array) -> float:
        """How fast an agent would leave this place under zero input, or 0 if that is only rounding."""
        local = place[0].at(place[1], leader.t, leader.x + offset[:, None])
        size = np.abs(leader.rate) + np.abs(np.nan_to_num(local.A)).transpose(0, 2, 1) @ sizes
        missed = np.abs(local.f - leader.rate)
        return (missed * (missed > 1e-6 * size + 1e-12)).max()

    drifts = np.array([*map(drift, places, offsets)])
    if drifts.any():
        raise ScenarioError(
            "leader" if any(map(drift, places, 0 * offsets)) else "agents.offsets",
            f"Zero input cannot hold the formation: in place, {name_agents(np.flatnonzero(drifts) + 1)} "
            f"would drift from the leader at up to {drifts.max():.3g} per second. Holding it takes input "
            "for ever, so the cost is infinite.",
            "Let the leader follow the plant (leader.state), and count the input from the value that "
            "holds an agent in place: to cruise at 20, write u - drag * (v^2 - 20^2) for u - drag * v^2.",
        )


def check_bounded(leader: LeaderSamples) -> None:
    if leader.escapes:
        cause = f"The leader grows without bound after {leader.t[-1]:.3g} s."
        raise ScenarioError("leader", cause, "Start it where its path stays bounded.")
