"""Nested lists from a scenario as arrays of the right shape."""

from typing import Any, TypeAlias

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array, PerAgent
from followsuit.phrases import count, listing
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant

Matrix: TypeAlias = float | list[float] | list[list[float]]


def array(values: Any, key: str) -> Array:
    try:
        return np.array(values, dtype=float)
    except ValueError:
        raise ScenarioError(key, "Its rows differ in length.", "Make them equally long.") from None


def per_agent(values: float | list[float], agents: int, key: str) -> float | PerAgent:
    """One number for all the agents, or one for each."""
    if not isinstance(values, list):
        return values
    if len(values) != agents:
        cause = f"It has {count(len(values), 'value')} for {count(agents, 'agent')}."
        raise ScenarioError(key, cause, "Give one number for all, or one per agent.")
    return PerAgent(np.array(values))


def positions(plant: Plant) -> tuple[str, ...]:
    """The states that a path gives: an arm's angles, or else all."""
    return plant.states[: plant.tracked] if isinstance(plant, Arm) else plant.states


def whole_states(values: Array, plant: Plant, key: str) -> Array:
    """Values whose last axis is a state. For an arm, angles alone get velocities of zero."""
    length, arm = values.shape[-1], isinstance(plant, Arm)
    if arm and length == plant.tracked:
        return np.concatenate([values, np.zeros_like(values)], axis=-1)
    if length != len(plant.states):
        cause = f"{'Each row' if values.ndim > 1 else 'It'} has {count(length, 'number')}."
        alone = f", or for the {plant.tracked} angles alone" if arm else ""
        raise ScenarioError(key, cause, f"Give one each for {listing(plant.states)}{alone}.")
    return values


def agent_rows(values: list[Any], plant: Plant, agents: int, key: str) -> Array:
    """A row per agent, as (agent, state). With one agent or one state, the list may be flat."""
    rows = array(values, key)
    if rows.ndim == 1:
        rows = rows[None] if agents == 1 else rows[:, None]
    if len(rows) != agents:
        cause = f"It has {count(len(rows), 'row')} for {count(agents, 'agent')}."
        raise ScenarioError(key, cause, f"Give a row per agent, or remove it (--set {key}=).")
    return whole_states(rows, plant, key)
