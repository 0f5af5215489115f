"""A plant as data: its traced operations and its numbers. Any plant can be stored, a Python one included."""

from collections.abc import Mapping
from typing import Any, Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.listing import from_listing, plain_number, to_listing
from followsuit.engine.packing import Packed
from followsuit.engine.tape import stack
from followsuit.parameters import Array, PerAgent, rows
from followsuit.plants.plant import LIMITS, Plant, Symbols

NUMBERS = "stored numbers"


class StoredPlant(Plant):
    """`data` lists the operations that take (t, x, u, numbers) to the rate and then the shared signals.

    Damaged data raises LookupError, TypeError or ValueError.
    """

    def __init__(self, data: Mapping[str, Any], agents: int) -> None:
        self.states, self.inputs, self._shared, self.angles = (
            tuple(map(str, data[key])) for key in ("states", "inputs", "shared", "angles")
        )
        self._rates = range(3)[data["shared_rates"]]
        # `share` evaluates the outputs, so the map only has to name them.
        self.output_map = dict.fromkeys(self._shared) if data["mapped"] else None  # type: ignore[assignment]
        numbers = _per_agent(data["numbers"], agents, -1)
        self.parameters = {NUMBERS: PerAgent(numbers)} if numbers.size else {}
        if data["input_limits"] is not None:
            self.parameters[LIMITS] = PerAgent(_per_agent(data["input_limits"], agents, len(self.inputs), 2))
        sizes = 1, len(self.states), len(self.inputs), numbers.shape[1]
        arguments = [SX.sym("argument", size) for size in sizes]
        values = from_listing(data["operations"], stack(*arguments))
        if values.numel() != len(self.states) + len(self._shared):
            raise ValueError("The operations do not fit the labels.")
        self._function = ca.Function("stored", arguments, [values])

    @staticmethod
    def data_of(plant: Plant, agents: int) -> dict[str, Any]:
        p, limits = Packed(plant.parameters, agents), plant.parameters.get(LIMITS)
        t, x, u = SX.sym("t"), SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
        values = stack(plant.disturbed(t, x, u, p.symbols), plant.share(x, p.symbols))
        used = np.flatnonzero(ca.which_depends(values, p.vector, 1, False) if p.vector.numel() else [])
        return {
            **{key: list(getattr(plant, key)) for key in ("states", "inputs", "shared", "angles")},
            "shared_rates": plant.shared_rates,
            "mapped": bool(plant.output_map),
            "operations": to_listing(values, stack(t, x, u, *(p.vector[int(k)] for k in used))),
            "numbers": _plain(p.values[used].T),
            "input_limits": None if limits is None else _plain(rows(limits).reshape(len(rows(limits)), -1)),
        }

    @classmethod
    def of(cls, plant: Plant, agents: int) -> Self:
        return cls(cls.data_of(plant, agents), agents)

    @property
    def shared(self) -> tuple[str, ...]:
        return self._shared

    @property
    def shared_rates(self) -> int:
        return self._rates

    def _values(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        return SX(self._function(t, x, u, p.get(NUMBERS, stack())))

    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        return self._values(t, x, u, p)[: len(self.states)]

    def share(self, x: SX, p: Symbols) -> SX:
        return self._values(SX(0), x, SX.zeros(len(self.inputs)), p)[len(self.states) :]


def _plain(values: Array) -> list[list[float | str]]:
    """A row for each agent, or one for all."""
    return [
        [*map(plain_number, row)] for row in values[: 1 if (values == values[0]).all() else None].tolist()
    ]


def _per_agent(values: Any, agents: int, *shape: int) -> Array:
    array = np.array([[*map(float, row)] for row in values])
    if np.isnan(array).any():
        raise ValueError("A number is not defined.")
    array = np.broadcast_to(array, (agents, array.shape[1]))
    return array.reshape(agents, *shape) if array.size else array
