"""Where the agents should be, along the leader's path. Starts are drawn around these places."""

import math

import numpy as np

from followsuit.games.rollouts.pacing import stable_step
from followsuit.games.rollouts.rollout import Rollouts
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.laws.feedforward import plan
from followsuit.parameters import Array
from followsuit.simulation.system import System

SAMPLES = 500
"""Evenly spaced over the scenario's duration."""


def needs_feedforward(system: System) -> bool:
    return any(plan(system.design(group)).needed for group in system.groups)


def first_places(system: System, tracking: bool) -> Array:
    """(agent, state), at time zero."""
    if not tracking:
        return beside_leader(system, np.zeros(1)).x[..., 0]
    places = np.zeros(system.initial.shape)
    for group in system.groups:
        n = len(group.model.states)
        places[group.agents, :n] = plan(system.design(group)).start[:, :n]
    return places


def beside_leader(system: System, t: Array, z: Array | None = None) -> Starts:
    """The formation at these times, if zero input holds it. `z` replaces the leader's own state."""
    z = system.leader.own_states(t) if z is None else z
    places = system.leader.motion(t, 1, z)[0, : system.offsets.shape[1]] + system.offsets[..., None]
    return Starts(t, z, places, places, places[:, :0])


def held(system: System, rollouts: Rollouts) -> Starts:
    """The formation as the feedforward finds it, in a rollout that starts there."""
    places, spacing = first_places(system, True)[..., None], system.settings.duration / SAMPLES
    first = Starts(np.zeros(1), system.leader.initial[:, None], places, places, places[:, :0])[
        np.zeros(8, int)
    ]
    every = math.ceil(2 * spacing / stable_step(rollouts, first))
    found = rollouts.formation(first, TimeGrid(spacing / every, every * (SAMPLES - 1), ramp=0), every)
    z, memory, places = (found[name][..., 0] for name in ("z", "memory", "state"))
    return Starts(np.arange(SAMPLES, dtype=float) * spacing, z[0], places, places, memory)
