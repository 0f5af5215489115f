"""Which runs a study makes. A run's scenario follows from its number alone, so any worker can build it."""

import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import quote
from followsuit.scenario.format import TABLES
from followsuit.scenario.objects import own_copy
from followsuit.scenario.scenario import Scenario, require_scenario
from followsuit.studies.running.distributions import Distribution, Within

Vary: TypeAlias = Mapping[str, Iterable[Any] | Distribution]
SEED = "simulation.seed"


@dataclass(frozen=True, eq=False)
class Plan:
    """Run k takes grid point k % points, in repeat k // points.

    Draws depend only on the key and that seed, so all points of the grid meet the same luck.
    """

    base: Scenario
    grid: Mapping[str, Sequence[Any]]
    """The values along each axis. The last axis changes the fastest."""
    random: Mapping[str, tuple[Distribution, Array]]
    """With what the key holds in `base`."""
    seeds: Sequence[int]
    """One for each repeat."""
    cases: Sequence[Mapping[str, Any]] = ({},)
    """A first axis, along which several keys change together."""
    learned_once: bool = False
    """Whether `base` holds a policy that was learned for this study."""

    @classmethod
    def of(cls, base: Scenario, vary: Vary | None, repeats: int, seed: int | None = None) -> Self:
        require_scenario(base)
        grid, random = {}, {}
        for key, choice in ((full_key(key), choice) for key, choice in (vary or {}).items()):
            if isinstance(choice, Distribution):
                random[key] = choice, _present(base, key, choice)
            elif (
                isinstance(choice, Iterable)
                and not isinstance(choice, str | Mapping)
                and (axis := list(choice))
            ):
                grid[key] = own_copy(axis, key)
            else:
                fix = "Give a list of values, or a distribution such as Uniform(0.5, 1.5)."
                raise ScenarioError(key, f"It cannot vary as {quote(choice)}.", fix)
        if SEED in random or (SEED in grid and repeats != 1):
            raise ScenarioError(
                SEED, "The repeats of a sweep already vary it.", "Use `runs` and `seed` instead."
            )
        seed = base.system.settings.seed if seed is None else whole("seed", seed, 0, 2**52)
        plan = cls(base, grid, random, range(seed, seed + whole("runs", repeats, 1, limits.RUNS)))
        if (total := plan.points * plan.repeats) > limits.RUNS:
            raise ScenarioError("runs", f"That makes {total:,} runs.", f"Use at most {limits.RUNS:,}.")
        for run in plan.probes():  # meet a bad value now, not hours into the sweep
            plan.scenario(run)
        return plan

    @property
    def seed(self) -> int:
        return self.seeds[0]

    @property
    def repeats(self) -> int:
        return len(self.seeds)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.cases), *map(len, self.grid.values())

    @property
    def points(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.points * self.repeats

    def changes(self, run: int) -> dict[str, Any]:
        """What sets this run apart from `base`."""
        repeat, point = divmod(run, self.points)
        case, *places = map(int, np.unravel_index(point, self.shape))
        changes = {SEED: self.seeds[repeat], **self.cases[case]}
        changes |= {key: axis[place] for (key, axis), place in zip(self.grid.items(), places, strict=True)}
        for key, (distribution, present) in self.random.items():
            stream = np.random.default_rng([zlib.crc32(key.encode()), self.seeds[repeat]])
            changes[key] = np.asarray(distribution.draw(stream, present)).tolist()
        return changes

    def scenario(self, run: int) -> Scenario:
        changes = self.changes(run)
        try:
            return self.base.perturb(changes)
        except ScenarioError as error:
            values = ", ".join(f"{key} = {quote(value)}" for key, value in changes.items())
            raise ScenarioError(
                error.key, f"{error.cause} (Run {run} has {values}.)", error.fix, error.file
            ) from None

    def probes(self) -> list[int]:
        """A few runs that between them take values from end to end of each axis."""
        places = (
            place * math.prod(self.shape[axis + 1 :])
            for axis, size in enumerate(self.shape)
            for place in np.linspace(0, size - 1, 12).astype(int).tolist()
        )
        return sorted(set(places))


def full_key(key: str) -> str:
    """A key without a table is the controller's."""
    return key if "." in key or key in TABLES else f"controller.{key}"


def whole(key: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ScenarioError(key, f"It is {quote(value)}.", f"Use a whole number from {least} to {most:,}.")
    return int(value)


def numbers(value: Any) -> Array | None:
    """A number, or nested lists of them, as an array. None for anything else."""
    try:
        array = np.array(value)
    except ValueError:
        return None
    return array.astype(float) if array.dtype.kind in "if" and array.size else None


def _present(base: Scenario, key: str, distribution: Distribution) -> Array:
    value = base.get(key)
    present = numbers(value)
    if present is None and (value is not None or isinstance(distribution, Within)):
        fix = "Set it to a number first, or give a list of values instead of a distribution."
        raise ScenarioError(key, f"It holds {quote(value)}, which is not a number.", fix)
    present = np.zeros(()) if present is None else present
    try:
        distribution.draw(np.random.default_rng(0), present)
    except ValueError:
        fix = f"Give it single numbers, or arrays of the shape {present.shape}."
        raise ScenarioError(key, f"{distribution} does not fit its value.", fix) from None
    return present
