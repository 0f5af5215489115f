"""The model file: versioned JSON that holds names and numbers only."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import listing, quote
from followsuit.plants.arm import Arm
from followsuit.plants.drive import Drive
from followsuit.plants.residual import Residual

FORMAT, VERSION = "followsuit arm model", 1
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


def with_saved_model(arm: Arm, model: str | Mapping[str, Any], read: Callable[[str, str], str]) -> Arm:
    """The arm as identified. `model` names a file for `read(key, name)`, or is such a file's content."""
    name, text = (model, read(KEY, model)) if isinstance(model, str) else ("The table", None)
    try:
        return _with_model(arm, model if text is None else json.loads(text), name)
    except ScenarioError:
        raise
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise ScenarioError(KEY, f"{name} is not an arm model, or is damaged.", _AGAIN) from None


def _with_model(arm: Arm, data: Any, name: str) -> Arm:
    if data["format"] != FORMAT:
        raise ValueError
    if data["version"] != VERSION:
        cause = f"{name} has version {quote(data['version'])}, and this followsuit reads version {VERSION}."
        raise ScenarioError(KEY, cause, f"Upgrade followsuit. Or: {_AGAIN}")
    if data["joints"] != list(arm.joints):
        theirs, ours = (listing(map(quote, joints)) for joints in (data["joints"], arm.joints))
        raise ScenarioError(KEY, f"{name} is for the joints {theirs}, not {ours}.", _AGAIN)
    own, saved = _geometry(arm), np.array(data["geometry"], dtype=float)
    if own.shape != saved.shape or not np.allclose(own, saved, rtol=0, atol=1e-6):
        raise ScenarioError(KEY, f"{name} is for an arm with other link lengths or axes.", _AGAIN)
    shapes = {"moments": (len(arm.bodies), 10)}
    parts = {own: _numbers(data[key], shapes.get(key, (len(arm.joints),))) for key, own in _STORED.items()}
    residual = None
    if "network" in data:
        network, n = data["network"], len(arm.joints)
        nodes = min(len(network["centres"]), limits.MODEL_NODES)
        centres, sharpness = (_numbers(network[key], (nodes, 2 * n)) for key in ("centres", "sharpness"))
        residual = Residual(centres, sharpness, _numbers(network["weights"], (n, nodes)))
    return arm.with_dynamics(parts.pop("moments"), Drive.of(parts), residual)


def _numbers(value: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(value, dtype=float)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError
    return array


def _geometry(arm: Arm) -> Array:
    """All that gives the moments their meaning, a row for each body."""
    rows = [
        [b.parent, b.coordinate, b.slides, b.multiplier, b.offset, *np.ravel(b.rotation)] for b in arm.bodies
    ]
    return np.column_stack([rows, arm.value("origins")])
