"""Nested lists from a scenario as arrays of the right shape."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array, PerAgent
from followsuit.phrases import count, listing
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


def positions(plant: Plant) -> int:
    """How many of the measured signals are not derivatives of the others: an arm's angles, or else all."""
    return len(plant.measured) // (1 + plant.derivatives_in_state)


def with_rates(values: Array, labels: Sequence[str], leading: int, key: str, subject: str = "It") -> Array:
    """Values whose last axis has one for each label. The `leading` ones alone get rates of zero."""
    length = values.shape[-1]
    if length not in (leading, len(labels)):
        alone = f", or for the {leading} angles alone" if leading < len(labels) else ""
        cause = f"{subject} has {count(length, 'number')}."
        raise ScenarioError(key, cause, f"Give one each for {listing(labels)}{alone}.")
    return np.concatenate([values, np.zeros((*values.shape[:-1], len(labels) - length))], axis=-1)


def agent_rows(values: list[Any], agents: int, key: str) -> list[list[float]]:
    """A row per agent. With one agent or one number in a row, the list may be flat."""
    rows = values
    if not any(isinstance(value, list) for value in values[:1]):
        rows = [values] if agents == 1 else [[value] for value in values]
    if len(rows) != agents:
        cause = f"It has {count(len(rows), 'row')} for {count(agents, 'agent')}."
        raise ScenarioError(key, cause, f"Give a row per agent, or remove it (--set {key}=).")
    return rows
