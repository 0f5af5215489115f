"""A fuzzy model fitted to logs, with the evidence for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.display.table import Table
from followsuit.display.text import for_json
from followsuit.engine.points import Points
from followsuit.errors import ScenarioError
from followsuit.identification import model_file
from followsuit.identification.fuzzy.families import Family
from followsuit.identification.fuzzy.fitting import GroupFit
from followsuit.identification.log import Log
from followsuit.identification.outcome import POOR
from followsuit.parameters import Array, Indices
from followsuit.phrases import count, listing, name_agents
from followsuit.plants.fitted import FittedPlant
from followsuit.plants.plant import Plant


@dataclass(frozen=True, eq=False, repr=False)
class PlantIdentification:
    """A fitted model and how well it predicts the logs. `identify` returns it for plants other than arms.

    Each array has an entry for each of `states`. If there are several kinds of agent, it has the entries of
    one kind after another.
    """

    parts: Sequence[GroupFit]
    kinds: Sequence[int]
    """For each agent, its part."""

    @property
    def states(self) -> list[str]:
        """The names of the states."""
        return [name for part in self.parts for name in part.equations.plant.states]

    @property
    def logs(self) -> list[Log]:
        return [log for part in self.parts for log in part.equations.logs]

    @property
    def region(self) -> Array:
        """(state, 2): the least and the greatest of each state in the logs."""
        return np.hstack([part.equations.region for part in self.parts]).T

    def error(self, model: str = "identified") -> Array:
        """The RMS error of each state's rate on held-out data, by the "identified" or "nominal" model."""
        if model not in ("identified", "nominal"):
            raise ValueError(f'There is no model {model!r}. Use "identified" or "nominal".')
        return self._held_out(
            [part.predicted if model == "identified" else part.equations.nominal for part in self.parts]
        )

    def worst(self, model: str = "identified") -> float:
        """The greatest held-out error, as a share of its rate."""
        return float(np.max(self.error(model) / np.maximum(self.size, 1e-300)))

    @property
    def size(self) -> Array:
        """The RMS of each state's rate on held-out data."""
        return self._held_out([np.zeros(1)] * len(self.parts))

    @property
    def noise(self) -> Array:
        """The error that the noise on each state would give even to a perfect model."""
        return np.hstack([np.sqrt(np.mean(part.equations.doubt**2, axis=1)) for part in self.parts])

    def _held_out(self, predicted: Sequence[Array]) -> Array:
        pairs = zip((part.equations for part in self.parts), predicted, strict=True)
        return np.hstack([np.sqrt(np.mean((e.rates - p)[:, e.held_out] ** 2, axis=1)) for e, p in pairs])

    def in_place_of(self, model: Plant, agents: Indices) -> FittedPlant:
        """For some agents of one kind, counted from zero. It has the outputs and limits of their `model`."""
        data = self.parts[self.kinds[agents[0]]].data
        own = FittedPlant(model.changed(parameters={}), data, len(self.kinds)).select(agents)
        return own.changed(parameters={**model.parameters, **own.parameters})

    def rate(self, x: ArrayLike, u: ArrayLike, agent: int = 1, t: ArrayLike = 0.0) -> Array:
        """The model's x' for one agent: (state, batch) and (input, batch) -> (state, batch)."""
        if agent not in range(1, len(self.kinds) + 1):
            raise ScenarioError("agent", f"There is no agent {agent}.", f"Choose 1 to {len(self.kinds)}.")
        plant = self.in_place_of(self.parts[self.kinds[agent - 1]].equations.plant, np.array([agent - 1]))
        now, state, push = point = [
            SX.sym("point", size) for size in (1, len(plant.states), len(plant.inputs))
        ]
        given = [
            np.reshape(each, (len(own.nonzeros()), -1)) for each, own in zip((t, x, u), point, strict=True)
        ]
        return Points(point, plant.dynamics(now, state, push, plant.constants()))(given[1].shape[1], *given)

    def summary(self) -> Table:
        """The held-out errors, and the region that the logs cover."""
        columns = self.size, self.error("nominal"), self.error(), self.noise, *self.region.T
        rows = list(zip(self.states, *(column.tolist() for column in columns), strict=True))
        header = ["State", "Rate", "Nominal error", "Identified error", "From noise", "Lowest", "Highest"]
        caption = (
            "RMS of each state's rate on the held-out quarter of the logs, and the range that they cover."
        )
        return Table(header, rows, caption)

    def terms(self) -> Table:
        """What each state's rate is made of."""
        made = ("; ".join(_terms(part, k)) or "zero" for part in self.parts for k in range(len(part.rates)))
        caption = "A term marked * has its own weights for each agent."
        return Table(["Rate of", "Terms"], list(zip(self.states, made, strict=True)), caption)

    @property
    def warnings(self) -> list[str]:
        """What should be looked into before the model is used."""
        if not len(
            poor := np.array(self.states)[self.error() > np.maximum(POOR * self.size, 2 * self.noise)]
        ):
            return []
        return [
            f"The held-out error is over {POOR:.0%} of the rate of {listing(poor)}, and noise does not "
            "explain it. Check the columns' order and units, that the logs hold every state and input, and "
            "that nothing else acted on the plant."
        ]

    @property
    def notes(self) -> list[str]:
        """How the logs were read and used."""
        equations = [part.equations for part in self.parts]
        notes = [*dict.fromkeys(note for log in self.logs for note in log.notes)]
        if jumps := sum(each.jumps for each in equations):
            notes.append(f"Left out for a jump in a state: {count(jumps, 'window')}.")
        if without := np.setdiff1d(
            range(len(self.kinds)), [i for each in equations for i in each.agents]
        ).tolist():
            subject = name_agents([i + 1 for i in without])
            notes.append(f"There is no log of {subject}. The correction there is the mean of the others'.")
        return notes

    def table(self) -> dict[str, object]:
        """The content of a model file. It is also a value for `plant.model` and `plant.identified`."""
        return model_file.describe_plants([part.data for part in self.parts], len(self.kinds))

    def save(self, path: str | PathLike[str]) -> Path:
        """Writes the model file, which `plant.model` and `plant.identified` can name."""
        return model_file.save(path, self.table())

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain data."""
        errors: Mapping[str, Any] = {name: for_json(self.error(name)) for name in ("nominal", "identified")}
        return {
            "states": self.states,
            "held_out_error": errors,
            "region": self.region.tolist(),
            "warnings": self.warnings,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return f"<Identification of {listing(self.states)}: held-out error up to {percent(self.worst())}>"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _terms(part: GroupFit, state: int) -> list[str]:
    equations, rate = part.equations, part.rates[state]
    pairs = zip(equations.plant.states, equations.turning, strict=True)
    signals = [z for name, angle in pairs for z in ((f"sin {name}", f"cos {name}") if angle else (name,))]
    names = [*["a term of the known equations"] * equations.constant, "a constant", *signals]

    def named(family: Family) -> str:
        if family.first >= equations.first_delay:
            return ""
        what = (
            f"{family.size} rules on {listing(signals[k] for k in family.reads)}"
            if family.reads
            else names[family.first]
        )
        if family.factor:
            what = f"{equations.plant.inputs[family.factor - 1]} times {what}".removesuffix(
                " times a constant"
            )
        return what + "*" * family.own

    base = ["the known equations" if k == state else f"exactly {names[k]}" for k in [*rate.base][:1]]
    return [*dict.fromkeys(filter(None, [*base, *map(named, sorted(rate.fit.families))]))]
