"""The tables `[nearby]` and `[safety]`."""

from pydantic import Field

from followsuit.options import Options

SKIN = 0.3
"""Agents are listed as possible neighbours out to this share of the range beyond it."""


class Nearby(Options):
    """Agents that are closer than `range` are neighbours."""

    position: list[str] = Field(
        min_length=1, max_length=3, description="The states or outputs that place it."
    )
    range: float = Field(gt=0)


class Safety(Options):
    """A filter on every law's input, which keeps the agents `distance` apart."""

    distance: float = Field(gt=0)
    rate: float = Field(5.0, gt=0, description="The share of a gap that may close in a second.")
    horizon: float | None = Field(None, gt=0, description="The time constant of braking, in seconds.")
    detour: float = Field(1.0, ge=0, description="How far a blocked agent steps to its right.")
    uncertainty: float = Field(1.3, ge=1, le=10, description="By what factor the input gain may be off.")
