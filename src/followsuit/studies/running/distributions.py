"""What a Monte Carlo sweep draws from. Where a key holds several numbers, each is drawn on its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from followsuit.errors import ScenarioError
from followsuit.parameters import Array


class Distribution(ABC):
    """Its arguments are numbers, or arrays shaped like the key's value."""

    def __post_init__(self) -> None:
        try:
            arguments = np.array(np.broadcast_arrays(*vars(self).values()), dtype=float)
        except (TypeError, ValueError):
            arguments = np.array(np.nan)
        if not (np.isfinite(arguments).all() and np.all(self.allows(*arguments))):
            raise ScenarioError("vary", f"{self} cannot be drawn from.", (self.__doc__ or "").strip())

    @abstractmethod
    def allows(self, *arguments: Array) -> ArrayLike:
        """Whether the arguments make sense."""

    @abstractmethod
    def draw(self, random: np.random.Generator, present: Array) -> Array:
        """One value for a key that now holds `present`."""

    def _shape(self, present: Array) -> tuple[int, ...]:
        return np.broadcast_shapes(present.shape, *map(np.shape, vars(self).values()))


@dataclass(frozen=True)
class Uniform(Distribution):
    """Any value from `low` to `high` is as likely. Give finite numbers, the lower first."""

    low: ArrayLike
    high: ArrayLike

    def allows(self, *arguments: Array) -> ArrayLike:
        return arguments[0] <= arguments[1]

    def draw(self, random: np.random.Generator, present: Array) -> Array:
        share = random.random(self._shape(present))
        return (1 - share) * np.asarray(self.low) + share * np.asarray(self.high)


@dataclass(frozen=True)
class LogUniform(Distribution):
    """Any decade from `low` to `high` is as likely. Give numbers above zero, the lower first."""

    low: ArrayLike
    high: ArrayLike

    def allows(self, *arguments: Array) -> ArrayLike:
        return (arguments[0] > 0) & (arguments[0] <= arguments[1])

    def draw(self, random: np.random.Generator, present: Array) -> Array:
        return np.exp(random.uniform(np.log(self.low), np.log(self.high), self._shape(present)))


@dataclass(frozen=True)
class Normal(Distribution):
    """Gaussian. Give a finite mean, then a standard deviation that is not negative."""

    mean: ArrayLike
    deviation: ArrayLike

    def allows(self, *arguments: Array) -> ArrayLike:
        return arguments[1] >= 0

    def draw(self, random: np.random.Generator, present: Array) -> Array:
        unit = random.standard_normal(self._shape(present))
        return unit * np.asarray(self.deviation) + np.asarray(self.mean)


@dataclass(frozen=True)
class Within(Distribution):
    """Uniform about the scenario's own value. Give a share from 0 to 1, such as 0.2 for 20% either way."""

    share: ArrayLike

    def allows(self, *arguments: Array) -> ArrayLike:
        return (arguments[0] >= 0) & (arguments[0] <= 1)

    def draw(self, random: np.random.Generator, present: Array) -> Array:
        return present * (1 + random.uniform(-1, 1, self._shape(present)) * np.asarray(self.share))
