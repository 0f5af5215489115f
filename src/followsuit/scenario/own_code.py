"""The Python functions and objects in a scenario: what they read from outside, and checks of their traces.

They see globals, closures and attributes as those were when they were given to the scenario.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from followsuit.engine.numpy_tracing.capture import Capture
from followsuit.engine.numpy_tracing.comparing import nudged
from followsuit.laws.kinds import kind_of
from followsuit.laws.law import Law
from followsuit.plants.function import Constants, FunctionPlant
from followsuit.plants.leader import Leader
from followsuit.plants.plant import Plant
from followsuit.simulation.record import Record
from followsuit.simulation.system import System

POINTS = 200
"""How many samples of a run are compared, besides those where a state or an input is least or greatest."""


def own_code(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        for item in value.values():
            yield from own_code(item)
    elif isinstance(value, list | tuple):
        for item in value if value and isinstance(value[0], Mapping) else ():
            yield from own_code(item)
    elif isinstance(value, Constants):
        yield value.values
    elif callable(value) or (isinstance(value, Law | Plant | Leader) and not kind_of(value)):
        yield value


def captured(tables: Mapping[str, Any], given: Mapping[str, Any], earlier: Capture | None) -> Capture | None:
    """For `tables`, in which `given` is new. What the code that stays reads is kept as it was `earlier`."""
    code, anew = list(own_code(tables)), set(map(id, own_code(given)))
    if earlier is None or not code:
        return Capture(*code) if code else None
    known = set(map(id, earlier.roots)) - anew
    staying = [each for each in code if id(each) in known]
    if len(staying) == len(code) == len(earlier.roots):
        return earlier
    with earlier.as_captured():
        kept = Capture(*staying)
    return Capture(*code).keeping(kept)


def compare_along(system: System, record: Record) -> None:
    """Refuses a plant's function, or a model's, that differs from its trace where the run went."""
    for group in system.groups:
        for plant in dict.fromkeys([group.plant, group.model]):
            if not isinstance(plant, FunctionPlant) or not record.time.size:
                continue
            n, signals = len(plant.states), [record.states[group.agents], record.inputs[group.agents]]
            flat = np.vstack([*(each.transpose(1, 0, 2).reshape(each.shape[1], -1) for each in signals)])
            spaced = np.linspace(0, flat.shape[1] - 1, POINTS).astype(int)
            chosen = np.unique([*spaced, *flat.argmin(axis=1), *flat.argmax(axis=1)])
            (rows, samples), values = np.divmod(chosen, len(record.time)), nudged(flat[:, chosen])
            u = values[record.states.shape[1] :][: len(plant.inputs)]
            with system.as_built():
                plant.compare(rows, nudged(record.time[samples]), values[:n], u)
