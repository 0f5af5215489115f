"""How far links, sensors and actuators fall short of the ideal."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from followsuit import limits
from followsuit.network.graph import Graph
from followsuit.options import Options
from followsuit.parameters import Array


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


class Link(Options):
    """What differs on some `edges`. A key that is left out is as in `[links]`."""

    edges: list[tuple[int, int]] = Field(min_length=1)
    rate: float | None = Field(default=None, gt=0)
    delay: float | None = Field(default=None, ge=0)
    jitter: float | None = Field(default=None, ge=0)
    loss: float | None = Field(default=None, ge=0, le=1)


class Links(Options):
    """The `[links]` table. Times are in seconds."""

    rate: float | None = Field(default=None, gt=0)
    """Messages a second. Default: one every tick."""
    delay: float = Field(default=0.0, ge=0)
    jitter: float = Field(default=0.0, ge=0)
    """Each message takes up to this much longer, at random. Messages keep their order."""
    loss: float = Field(default=0.0, ge=0, le=1)
    overrides: list[Link] = Field(default=[], max_length=limits.LINK_OVERRIDES)
    outages: list[Outage] = Field(default=[], max_length=limits.OUTAGES)
    clock_error: float = Field(default=0.0, ge=0)
    """Each agent's clock is off by a constant, drawn within this of the leader's."""
    extrapolate: bool = False
    """Whether a neighbour's state is carried forward by its age, or held."""
    heartbeat: float = Field(default=1.0, gt=0)
    """An event-triggered agent repeats its last message after so long a silence."""
    expiry: float | None = Field(default=None, gt=0)
    """How long a silent neighbour still counts. Default: half a second, or twenty messages if longer."""

    @property
    def varied(self) -> bool:
        return bool(self.overrides or self.jitter)

    def _values(self, key: str) -> list[float]:
        return [value for link in (self, *self.overrides) if (value := getattr(link, key)) is not None]

    @property
    def longest_delay(self) -> float:
        return max(self._values("delay")) + max(self._values("jitter"))

    @property
    def worst_loss(self) -> float:
        return max(self._values("loss"))

    def longest_period(self, tick: float) -> float:
        """Between two messages, on the slowest link."""
        return max([tick, *(1 / rate for rate in self._values("rate"))])

    def on_edges(self, graph: Graph, key: str) -> Array:
        """Each edge's value of a key. A rate that is not set is infinite."""
        usual = getattr(self, key)
        values = np.full(len(graph.weights), np.inf if usual is None else usual)
        for link in self.overrides:
            if (value := getattr(link, key)) is not None:
                values[graph.among(link.edges)] = value
        return values

    def lifetime(self, tick: float, triggered: bool = False) -> float:
        period = max(self.longest_period(tick), self.heartbeat * triggered)
        return self.expiry or max(0.5, 20 * period) + max(self._values("jitter"))


class Sensors(Options):
    """The `[sensors]` table."""

    encoder_bits: int | None = Field(default=None, ge=4, le=52)
    """Arms measure their angles alone, in steps of 2π / 2^bits."""
    noise: Annotated[float, Field(ge=0)] | list[Annotated[float, Field(ge=0)]] = 0.0
    """The standard deviation of white noise on each measured signal."""
    side: Literal["motor", "link"] = "motor"
    """Which side of its gears' springs an arm's sensors are on."""
    wrench: NonNegativeFloat | Annotated[list[NonNegativeFloat], Field(min_length=6, max_length=6)] | None = (
        None
    )
    """Arms that carry an object have wrist sensors, with white noise of this standard deviation.

    One number is in N, and the moments get a twentieth of it in N m. Six are for each force and moment.
    """

    @property
    def wrench_noise(self) -> Array:
        """(6,)"""
        given = self.wrench or 0.0
        return np.array(given) if isinstance(given, list) else np.repeat([given, given / 20], 3)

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
    gain: float = 1.0
    """The factor on every input, after its limit. The controller is not told of it."""
