"""The model file: versioned JSON that holds names and numbers only."""

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.files import write_text
from followsuit.parameters import Array
from followsuit.phrases import listing, quote
from followsuit.plants.arm import Arm
from followsuit.plants.drive import Drive
from followsuit.plants.fitted import FittedPlant, finite
from followsuit.plants.plant import Plant
from followsuit.plants.residual import Residual

Built = TypeVar("Built")
Source: TypeAlias = str | Mapping[str, Any]
"""The name of a file, for `read(key, name)`, or such a file's content."""

FORMAT, PLANT_FORMAT, VERSION = "followsuit arm model", "followsuit plant model", 1
KEY = "plant.identified"
_AGAIN = "Make a new one with `followsuit identify`."
_STORED = {"moments": "moments", "armature": "rotor_inertia", "viscous": "viscous", "coulomb": "coulomb"}
"""The file's names for an arm's parameters."""


def describe(arm: Arm, network: Residual | None) -> dict[str, Any]:
    """An identified `arm`, as plain data."""
    data = {
        "format": FORMAT,
        "version": VERSION,
        "joints": list(arm.joints),
        "geometry": _geometry(arm).tolist(),
    }
    data |= {name: arm.value(own).tolist() for name, own in _STORED.items()}
    return data | (
        {"network": {name: part.tolist() for name, part in vars(network).items()}} if network else {}
    )


def describe_plants(parts: Sequence[Mapping[str, Any]], agents: int) -> dict[str, Any]:
    """The data of a `FittedPlant` for each kind of agent."""
    return {"format": PLANT_FORMAT, "version": VERSION, "agents": agents, "plants": copy.deepcopy([*parts])}


def save(path: str | PathLike[str], table: Mapping[str, Any]) -> Path:
    """With a line for each entry of the table."""
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
    return write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def with_saved_model(arm: Arm, model: Source, read: Callable[[str, str], str]) -> Arm:
    """The arm as identified."""
    return _opened(model, read, FORMAT, "an arm model", partial(_with_model, arm))


def fitted_plant(plant: Plant, model: Source, read: Callable[[str, str], str], agents: int) -> Plant:
    """The plant with the identified equations in place of its own."""
    return _opened(
        model, read, PLANT_FORMAT, "a model of this kind of plant", partial(_fitted, plant, agents)
    )


def _opened(
    model: Source, read: Callable[[str, str], str], format: str, what: str, build: Callable[[Any, str], Built]
) -> Built:
    name, text = (model, read(KEY, model)) if isinstance(model, str) else ("The table", None)
    try:
        data: Any = model if text is None else json.loads(text)
        if data["format"] != format:
            raise ValueError
        if data["version"] != VERSION:
            cause = (
                f"{name} has version {quote(data['version'])}, and this followsuit reads version {VERSION}."
            )
            raise ScenarioError(KEY, cause, f"Upgrade followsuit. Or: {_AGAIN}")
        return build(data, name)
    except ScenarioError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise ScenarioError(KEY, f"{name} is not {what}, or is damaged.", _AGAIN) from None


def _fitted(plant: Plant, agents: int, data: Any, name: str) -> Plant:
    labels = [(part["states"], part["inputs"]) for part in data["plants"]]
    if (own := (list(plant.states), list(plant.inputs))) not in labels:
        theirs, ours = (listing(map(quote, [*states, *inputs])) for states, inputs in (labels[0], own))
        raise ScenarioError(KEY, f"{name} is for the signals {theirs}, not {ours}.", _AGAIN)
    part = data["plants"][labels.index(own)]
    if {len(part["weights"]), len(part["numbers"])} - {1, agents} and data["agents"] != agents:
        cause = f"{name} is for {quote(data['agents'])} agents that differ, and the graph has {agents}."
        raise ScenarioError(KEY, cause, _AGAIN)
    if max(len(part["entries"]), len(part["translations"])) > limits.FITTED_WEIGHTS:
        raise ScenarioError(KEY, f"{name} has over {limits.FITTED_WEIGHTS:,} weights.", _AGAIN)
    return FittedPlant(plant, part, agents)


def _with_model(arm: Arm, data: Any, name: str) -> Arm:
    if data["joints"] != list(arm.joints):
        theirs, ours = (listing(map(quote, joints)) for joints in (data["joints"], arm.joints))
        raise ScenarioError(KEY, f"{name} is for the joints {theirs}, not {ours}.", _AGAIN)
    own, saved = _geometry(arm), np.array(data["geometry"], dtype=float)
    if own.shape != saved.shape or not np.allclose(own, saved, rtol=0, atol=1e-6):
        raise ScenarioError(KEY, f"{name} is for an arm with other link lengths or axes.", _AGAIN)
    shapes = {"moments": (len(arm.bodies), 10)}
    parts = {own: finite(data[key], *shapes.get(key, (len(arm.joints),))) for key, own in _STORED.items()}
    residual = None
    if "network" in data:
        network, n = data["network"], len(arm.joints)
        nodes = min(len(network["centres"]), limits.MODEL_NODES)
        centres, sharpness = (finite(network[key], nodes, 2 * n) for key in ("centres", "sharpness"))
        residual = Residual(centres, sharpness, finite(network["weights"], n, nodes))
    return arm.with_dynamics(parts.pop("moments"), Drive.of(parts), residual)


def _geometry(arm: Arm) -> Array:
    """All that gives the moments their meaning, a row for each body."""
    rows = [
        [b.parent, b.coordinate, b.slides, b.multiplier, b.offset, *np.ravel(b.rotation)] for b in arm.bodies
    ]
    return np.column_stack([rows, arm.value("origins")])
