"""The options that tuning may change, as the sides of a unit cube."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import quote
from followsuit.scenario.scenario import Scenario
from followsuit.studies.running.plan import full_key, numbers

Ranges: TypeAlias = Mapping[str, tuple[float, float] | None] | Iterable[str]
REACH = 1000.0
"""Without bounds, a number may grow or shrink by this factor."""
DIGITS = 4
"""Candidates are rounded before they run, so that the tuned file reads well and is what was measured."""


@dataclass(frozen=True, eq=False)
class Side:
    """One key. Each of its numbers moves on a log scale, unless its bounds take in zero."""

    start: Array
    low: Array
    high: Array

    def place(self) -> Array:
        """Where the start lies, from 0 to 1."""
        start = np.clip(self.start, self.low, self.high)
        with np.errstate(all="ignore"):
            log = np.log(start / self.low) / np.log(self.high / self.low)
            even = (start - self.low) / (self.high - self.low)
            return np.where(self.low * self.high > 0, log, even)[self.free]

    def value(self, place: Array) -> Any:
        share = np.zeros(self.start.shape)
        share[self.free] = place
        with np.errstate(all="ignore"):
            log = self.low * (self.high / self.low) ** share
        exact = np.where(self.low * self.high > 0, log, self.low + share * (self.high - self.low))
        rounded = np.reshape([float(f"{number:.{DIGITS}g}") for number in exact.flat], exact.shape)
        return np.clip(rounded, self.low, self.high).tolist()

    @property
    def free(self) -> np.ndarray:
        return self.low < self.high


@dataclass(frozen=True, eq=False)
class Space:
    sides: Mapping[str, Side]

    @classmethod
    def of(cls, scenario: Scenario, options: Ranges | None) -> Self:
        """By default, the numbers that the scenario's `[controller]` table states."""
        if options is None:
            stated = scenario.to_dict()["tables"].get("controller", {})
            options = [key for key, value in stated.items() if _is_gain(key, value)]
        if not isinstance(options, Mapping):
            options = dict.fromkeys([options] if isinstance(options, str) else options)
        sides = {full_key(key): _side(scenario, full_key(key), bounds) for key, bounds in options.items()}
        size = sum(int(side.free.sum()) for side in sides.values())
        if not 0 < size <= limits.TUNED_NUMBERS:
            fix = f"Name options that hold from 1 to {limits.TUNED_NUMBERS} numbers, such as controller.gain."
            raise ScenarioError("options", f"There are {size} numbers to tune.", fix)
        return cls(sides)

    def start(self) -> Array:
        return np.concatenate([side.place() for side in self.sides.values()])

    def values(self, point: Array) -> dict[str, Any]:
        ends = np.cumsum([side.free.sum() for side in self.sides.values()])
        places = np.split(point, ends[:-1])
        return {key: side.value(place) for (key, side), place in zip(self.sides.items(), places, strict=True)}


def _is_gain(key: str, value: Any) -> bool:
    """`mass_scale` is the model's error: tuning it away would only hide the error."""
    held = numbers(value)
    return held is not None and bool(held.any()) and key != "mass_scale"


def _side(scenario: Scenario, key: str, bounds: tuple[float, float] | None) -> Side:
    start = numbers(value := scenario.get(key))
    if bounds is None:
        if start is None or not start.any():
            fix = "Tune a key that holds numbers. If they are zero or unset, give its lower and upper bound."
            raise ScenarioError(key, f"It holds {quote(value)}, which sets no scale to search on.", fix)
        low, high = np.sort([start / REACH, start * REACH], axis=0)
        return Side(start, np.asarray(low), np.asarray(high))
    ends = numbers(bounds)
    if ends is None or ends.shape != (2,) or not (np.isfinite(ends).all() and ends[0] < ends[1]):
        raise ScenarioError(
            key, f"Its bounds are {quote(bounds)}.", "Give two finite numbers, the lower first."
        )
    if start is None and value is not None:
        raise ScenarioError(key, f"It holds {quote(value)}.", "Tune a key that holds numbers.")
    start = np.array(ends.mean()) if start is None else start
    return Side(start, np.full(start.shape, ends[0]), np.full(start.shape, ends[1]))
