"""The `[agents]` table."""

from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat

from followsuit.errors import ScenarioError
from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.phrases import count
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant
from followsuit.scenario.arrays import array, whole_states


class Override(Options):
    """The keys of `[plant]`, `[cost]` and `[controller]` that differ for some agents."""

    agents: list[int] = Field(min_length=1)
    plant: Any = None
    cost: Any = None
    controller: Any = None


class AgentsTable(Options):
    """Where the agents start, where they belong, and how some differ. For arms, angles alone will do."""

    initial: list[list[float]] | list[float] | None = Field(None, description="A row per agent.")
    spread: NonNegativeFloat | list[NonNegativeFloat] | None = Field(
        None, description="Half-width of the box of starts around the leader: a number, or one per state."
    )
    offsets: list[list[float]] | list[float] | None = Field(
        None, description="A row per agent: its place relative to the leader."
    )
    overrides: list[Override] = Field(default_factory=list)

    def places(self, plant: Plant, agents: int) -> Array:
        """The offsets, (agent, state)."""
        if self.offsets is None:
            return np.zeros((agents, len(plant.states)))
        offsets = _rows(self.offsets, plant, agents, "agents.offsets")
        if isinstance(plant, Arm) and offsets[:, plant.tracked :].any():
            raise ScenarioError("agents.offsets", "A fixed offset has no velocity.", "Give the angles alone.")
        return offsets

    def starts(self, plant: Plant, targets: Array, seed: int) -> tuple[Array, Array]:
        """The starts (agent, state) and the spread (state,), around each agent's target at time zero."""
        moved = plant.tracked if isinstance(plant, Arm) else len(plant.states)
        initial = None if self.initial is None else _rows(self.initial, plant, len(targets), "agents.initial")
        spread = self.spread
        if spread is None:
            spread = 1.0 if initial is None else np.abs(initial - targets)[:, :moved].max() or 1.0
        widths = np.array(spread) if isinstance(spread, list) else np.full(moved, spread)
        box = whole_states(widths, plant, "agents.spread")
        if initial is None:
            initial = targets + box * np.random.default_rng(seed).uniform(-1, 1, targets.shape)
            initial[:, len(widths) :] = 0  # Arms whose angles alone are drawn start at rest.
        return initial, box


def _rows(values: list[Any], plant: Plant, agents: int, key: str) -> Array:
    rows = array(values, key)
    if rows.ndim == 1:
        rows = rows[None] if agents == 1 else rows[:, None]
    if len(rows) != agents:
        cause = f"It has {count(len(rows), 'row')} for {count(agents, 'agent')}."
        raise ScenarioError(key, cause, f"Give a row per agent, or remove it (--set {key}=).")
    return whole_states(rows, plant, key)
