"""How far links, sensors and actuators fall short of the ideal."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from followsuit import limits
from followsuit.network.graph import Graph
from followsuit.options import Options


@dataclass(frozen=True, eq=False)
class Phase:
    """One graph of a cycle, in force for `duration` seconds."""

    duration: float
    graph: Graph


class Outage(Options):
    """Nothing arrives over `edges` (default: all) from `start` until `end` (default: for good)."""

    start: float = Field(ge=0)
    end: float | None = None
    edges: list[tuple[int, int]] | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError("An outage must end after it starts.")
        return self


class Links(Options):
    """The `[links]` table. Times are in seconds."""

    rate: float | None = Field(default=None, gt=0)
    """Messages a second. Default: one every tick."""
    delay: float = Field(default=0.0, ge=0)
    loss: float = Field(default=0.0, ge=0, le=1)
    outages: list[Outage] = Field(default=[], max_length=limits.OUTAGES)
    clock_error: float = Field(default=0.0, ge=0)
    """Each agent's clock is off by a constant, drawn within this of the leader's."""
    extrapolate: bool = True
    """Whether a neighbour's state is carried forward by its age, or held."""
    expiry: float | None = Field(default=None, gt=0)
    """How long a silent neighbour still counts. Default: half a second, or twenty messages if longer."""

    def lifetime(self, tick: float) -> float:
        return self.expiry or max(0.5, 20 * max(tick, 1 / self.rate if self.rate else 0))


class Sensors(Options):
    """The `[sensors]` table."""

    encoder_bits: int | None = Field(default=None, ge=4, le=52)
    """Arms measure their angles alone, in steps of 2π / 2^bits."""
    noise: Annotated[float, Field(ge=0)] | list[Annotated[float, Field(ge=0)]] = 0.0
    """The standard deviation of white noise on each measured signal."""
    side: Literal["motor", "link"] = "motor"
    """Which side of its gears' springs an arm's sensors are on."""

    @property
    def encoder_step(self) -> float:
        """In rad. Zero without encoders."""
        return math.tau / 2**self.encoder_bits if self.encoder_bits else 0.0


class Actuators(Options):
    """The `[actuators]` table."""

    latency: float = Field(default=0.0, ge=0)
    """Seconds from a command to its effect, rounded up to whole ticks."""
    lag: float = Field(default=0.0, ge=0)
    """The time constant (s) with which each input then approaches its command."""
