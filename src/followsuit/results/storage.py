"""The result file: a NumPy `.npz` archive of plain arrays and JSON, with nothing in it to execute.

`manifest` describes the run, and names the member that holds each array. `scenario` is the scenario,
with the contents of the files that it refers to.
"""

import json
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from followsuit.errors import ScenarioError
from followsuit.network.graph import Graph
from followsuit.phrases import quote
from followsuit.results.arrays import RunArrays
from followsuit.results.description import Description
from followsuit.results.manifest import FORMAT, VERSION, Manifest, StoredScenario, upgraded
from followsuit.scenario.scenario import Scenario
from followsuit.simulation.record import Record

DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError, AttributeError)
"""What the readers raise on bytes that are not what they expect."""


def write(result: RunArrays, path: Path) -> None:
    members: dict[str, Any] = {}

    def plain(value: Any, name: str) -> Any:
        """The value as JSON data, its arrays moved into members of the archive."""
        if isinstance(value, np.ndarray):
            fit = name.replace(".", "_").isidentifier() and name not in members
            name = name if fit else str(len(members))
            members[name] = value
            return {"$array": name}
        if isinstance(value, Mapping):
            return {key: plain(item, f"{name}.{key}".lstrip(".")) for key, item in value.items()}
        return value.item() if isinstance(value, np.generic) else value

    description = result.description
    graph = {name: getattr(description.graph, name) for name in ("senders", "receivers", "weights", "agents")}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "record": plain({**vars(result.record), "failure": result.failure and vars(result.failure)}, ""),
        "layout": plain(
            {**vars(description), "graph": graph, "settings": description.settings.model_dump()}, "layout"
        ),
    }
    scenario = {**result.scenario.to_dict(), "description": result.scenario.description}
    for name, data in (("manifest", manifest), ("scenario", scenario)):
        members[name] = np.frombuffer(json.dumps(data).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **members)


def read(path: str | PathLike[str]) -> tuple[Record, Scenario, Description]:
    try:
        with Path(path).open("rb") as file, NpzFile(file, allow_pickle=False) as members:
            return _read(members)
    except ScenarioError as error:
        raise ScenarioError(error.key, error.cause, error.fix, str(path)) from None
    except (OSError, MemoryError) as error:
        cause = f"It cannot be read: {getattr(error, 'strerror', None) or error}."
        raise ScenarioError("", cause, "Check the path and the file.", str(path)) from None
    except DAMAGE as error:
        fix = "Give the result.npz that a run wrote; CSV and MATLAB exports do not reopen."
        raise ScenarioError("", "It is not a followsuit result, or it is damaged.", fix, str(path)) from error


def _read(members: NpzFile) -> tuple[Record, Scenario, Description]:
    text = members["manifest"].tobytes()
    head = json.loads(text)
    if head["format"] != FORMAT:
        raise ValueError(head["format"])
    if head["version"] not in range(1, VERSION + 1):
        cause = f"It has format version {quote(head['version'])}, and this followsuit reads up to {VERSION}."
        raise ScenarioError("", cause, "Upgrade followsuit.")

    def with_array(item: dict[str, Any]) -> Any:
        return members[item["$array"]] if "$array" in item else item

    manifest = Manifest.model_validate(upgraded(json.loads(text, object_hook=with_array)))
    description = Description(**{**vars(manifest.layout), "graph": Graph(**vars(manifest.layout.graph))})
    scenario = StoredScenario.model_validate_json(members["scenario"].tobytes())
    return Record(**vars(manifest.record)), Scenario.from_dict(vars(scenario)), description
