"""Results for other programs: pandas, spreadsheets and MATLAB."""

import csv
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from followsuit.display.text import for_csv
from followsuit.errors import ScenarioError
from followsuit.results.arrays import RunArrays

if TYPE_CHECKING:
    import pandas


MAT_LIMIT = 2**31
"""Bytes in one variable of a MAT-file of version 5."""


def columns(result: RunArrays) -> dict[str, np.ndarray]:
    """Each column of the table as an (agent, time) view: a row is one agent at one time."""
    named = [
        ("time", result.time),
        ("agent", np.arange(1, len(result.states) + 1)[:, None]),
        *zip(result.state_labels, result.states.swapaxes(0, 1), strict=True),
        *zip(result.input_labels, result.inputs.swapaxes(0, 1), strict=True),
        *(
            (name, result.outputs[:, k])
            for k, name in enumerate(result.output_labels)
            if name not in result.state_labels
        ),
        *((f"leader_{name}", result.leader[k]) for k, name in enumerate(result.error_labels)),
        *((f"e_{name}", result.local_errors[:, k]) for k, name in enumerate(result.error_labels)),
        *(
            (f"{name}_{k + 1}", values[:, k])
            for name, values in result.signals.items()
            for k in range(values.shape[1])
        ),
    ]
    shape = len(result.states), len(result.time)
    names = _distinct(name for name, _ in named)
    return {name: np.broadcast_to(values, shape) for name, (_, values) in zip(names, named, strict=True)}


def to_pandas(result: RunArrays) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame({name: values.ravel() for name, values in columns(result).items()})


def write_csv(result: RunArrays, path: Path) -> None:
    write_columns(columns(result), path)


def write_columns(table: Mapping[str, np.ndarray], path: Path) -> None:
    """CSV, a few rows at a time. Arrays of one shape are flattened, and those of objects become text."""

    def cells(values: np.ndarray) -> list[Any]:
        return [for_csv(str(value)) for value in values] if values.dtype == object else values.tolist()

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(for_csv, table))
        for first in range(0, next(iter(table.values())).size, 4096):
            block = [values.flat[first : first + 4096] for values in table.values()]
            if all(values.dtype.kind in "if" and np.isfinite(values).all() for values in block):
                file.write(_numbers(block))
            else:
                writer.writerows(zip(*map(cells, block), strict=True))


def _numbers(block: list[np.ndarray]) -> str:
    """CSV lines. The JSON writer finds the same shortest digits as `repr`, many times as fast."""
    import orjson

    matrices = (np.column_stack(list(alike)) for _, alike in groupby(block, lambda values: values.dtype))
    texts = (orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY).decode() for matrix in matrices)
    lines = zip(*(text[2:-2].split("],[") for text in texts), strict=True)
    return "\r\n".join(map(",".join, lines)) + "\r\n"


def write_mat(result: RunArrays, path: Path) -> None:
    from scipy.io import savemat

    sizes = result.states.nbytes, result.inputs.nbytes, sum(v.nbytes for v in result.signals.values())
    if max(sizes) >= MAT_LIMIT:
        cause = "A MATLAB file holds under 2 GiB in each variable."
        raise ScenarioError("simulation.record_time", cause, "Raise it, or save as .npz.")
    graph = result.description.graph
    variables = {
        **{name: getattr(result, name) for name in ("time", "states", "inputs", "leader", "local_errors")},
        "outputs": result.outputs,
        "output_labels": np.array(result.output_labels, dtype=object),
        "state_labels": np.array(result.state_labels, dtype=object),
        "input_labels": np.array(result.input_labels, dtype=object),
        "signals": _struct(dict(result.signals)),
        "metrics": _struct(dict(result.metrics)),
        "edges": np.column_stack([graph.senders, graph.receivers, graph.weights]),
        "scenario": result.scenario.to_toml(),
        "failure": result.failure.message if result.failure else "",
    }
    with path.open("wb") as file:
        savemat(file, variables, long_field_names=True)


def _struct(fields: dict[str, Any]) -> dict[str, Any]:
    """With names that MATLAB accepts."""
    names = (re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", name, flags=re.ASCII))[:55] for name in fields)
    return dict(zip(_distinct(names), fields.values(), strict=True))


def _distinct(names: Iterable[str]) -> list[str]:
    """A name that is already taken gets an underscore."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)
