"""The `[agents]` table."""

from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat

from followsuit.options import Options
from followsuit.parameters import Array
from followsuit.plants.plant import Plant
from followsuit.scenario.arrays import agent_rows, positions, whole_states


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
    offsets: list[list[float | str]] | list[float | str] | str | None = Field(
        None, description="A row per agent, of numbers or expressions of t, or a CSV file's name."
    )
    overrides: list[Override] = Field(default_factory=list)

    def starts(self, plant: Plant, targets: Array, seed: int) -> tuple[Array, Array]:
        """The starts (agent, state) and the spread (state,), around each agent's target at time zero."""
        moved, spread, initial = len(positions(plant)), self.spread, None
        if self.initial is not None:
            initial = agent_rows(self.initial, plant, len(targets), "agents.initial")
        if spread is None:
            spread = 1.0 if initial is None else np.abs(initial - targets)[:, :moved].max() or 1.0
        widths = np.array(spread) if isinstance(spread, list) else np.full(moved, spread)
        box = whole_states(widths, plant, "agents.spread")
        if initial is None:
            initial = targets + box * np.random.default_rng(seed).uniform(-1, 1, targets.shape)
            initial[:, len(widths) :] = 0  # Arms whose angles alone are drawn start at rest.
        return initial, box
