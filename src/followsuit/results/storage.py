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
from followsuit.results.layout import Layout
from followsuit.results.result import Result
from followsuit.scenario.scenario import Scenario
from followsuit.simulation.record import Failure, Record
from followsuit.simulation.system import Settings

FORMAT, VERSION = "followsuit result", 1
DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError, AttributeError)
"""What the readers raise on bytes that are not what they expect."""


def write(result: Result, path: Path) -> None:
    members: dict[str, Any] = {}

    def plain(value: Any, name: str) -> Any:
        """The value as JSON data, its arrays moved into members of the archive."""
        if isinstance(value, np.ndarray):
            name = (
                name if name.replace(".", "_").isidentifier() and name not in members else str(len(members))
            )
            members[name] = value
            return {"$array": name}
        if isinstance(value, Mapping):
            return {key: plain(item, f"{name}.{key}".lstrip(".")) for key, item in value.items()}
        return value.item() if isinstance(value, np.generic) else value

    layout = result.layout
    graph = {name: getattr(layout.graph, name) for name in ("senders", "receivers", "weights", "agents")}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "record": plain({**vars(result.record), "failure": result.failure and vars(result.failure)}, ""),
        "layout": plain({**vars(layout), "graph": graph, "settings": layout.settings.model_dump()}, "layout"),
    }
    for name, data in (("manifest", manifest), ("scenario", result.scenario.to_dict())):
        members[name] = np.frombuffer(json.dumps(data).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **members)


def load_result(path: str | PathLike[str]) -> Result:
    """Reopen what `Result.save` wrote as `.npz`. Its scenario is `result.scenario`."""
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


def _read(members: NpzFile) -> Result:
    text = members["manifest"].tobytes()
    head = json.loads(text)
    if head["format"] != FORMAT:
        raise ValueError(head["format"])
    if head["version"] != VERSION:
        cause = f"It has format version {head['version']}, and this followsuit reads version {VERSION}."
        raise ScenarioError("", cause, "Upgrade followsuit.")
    manifest = json.loads(
        text, object_hook=lambda item: members[item["$array"]] if "$array" in item else item
    )

    fields = _tupled(manifest["record"])
    record = Record(**{**fields, "failure": fields["failure"] and Failure(**fields["failure"])})
    fields = _tupled(manifest["layout"])
    layout = Layout(
        **{**fields, "graph": Graph(**fields["graph"]), "settings": Settings(**fields["settings"])}
    )

    agents, states, samples = layout.graph.agents, len(layout.states), len(record.time)
    shapes = [
        (record.states.shape, (agents, states, samples)),
        (record.inputs.shape, (agents, len(layout.inputs), samples)),
        (record.leader.shape, (states, samples)),
        *((values.shape[::2], (agents, samples)) for values in record.signals.values()),
    ]
    if any(found != expected for found, expected in shapes):
        raise ValueError("The arrays do not fit each other.")
    return Result(record, Scenario.from_dict(json.loads(members["scenario"].tobytes())), layout)


def _tupled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
