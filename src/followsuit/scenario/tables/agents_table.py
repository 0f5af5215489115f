"""The `[agents]` table."""

from typing import Any

from pydantic import Field, NonNegativeFloat

from followsuit.options import Options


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
        None,
        description="A row per agent, of numbers or expressions of t and leader.x, or a CSV file's name.",
    )
    overrides: list[Override] = Field(default_factory=list)
