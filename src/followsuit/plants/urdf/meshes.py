"""The convex hulls of a URDF's collision meshes, kept in its text so that a stored scenario has them too."""

import re
from html import escape
from pathlib import Path

import numpy as np

from followsuit import limits
from followsuit.parameters import Array
from followsuit.plants.urdf.document import parse
from followsuit.plants.urdf.reading import read_robot

TAG = "followsuit_hull"
_DIRECTIONS = 200
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_VERTEX = re.compile(rb"^\s*(?:vertex|v)\s+(\S+)\s+(\S+)\s+(\S+)", re.MULTILINE)


def read_with_hulls(path: Path, key: str) -> str:
    """As `read_robot`, with an element added for each STL or OBJ mesh that can be found and read."""
    text = read_robot(path, key)
    robot, added = parse(text), []
    names = dict.fromkeys(mesh.get("filename", "") for mesh in robot.findall("link/collision/geometry/mesh"))
    for name in () if robot.find(TAG) is not None else names:
        if (file := _find(name, path.resolve().parent)) and len(points := _vertices(file)):
            numbers = " ".join(f"{value:.6g}" for value in _outermost(points).ravel())
            added.append(f'<{TAG} filename="{escape(name)}" points="{numbers}"/>\n')
    before, end, after = text.rpartition("</robot")
    return before + "".join(added) + end + after if end else text


def _find(name: str, folder: Path) -> Path | None:
    """A name such as package://arm/meshes/link.stl is looked for in the URDF's folder and those above it."""
    scheme, _, rest = name.replace("\\", "/").rpartition("://")
    places = [folder / rest]
    if scheme == "package":
        tails = rest, rest.partition("/")[2]
        places = [above / tail for tail in tails for above in (folder, *folder.parents)]
    try:
        readable = (place for place in places if place.suffix.lower() in (".stl", ".obj") and place.is_file())
        return next((place for place in readable if place.stat().st_size <= limits.FILE_BYTES), None)
    except (OSError, ValueError):
        return None


def _vertices(file: Path) -> Array:
    """(vertex, 3), or none if the file is not a sound mesh."""
    try:
        data = file.read_bytes()
        if len(data) == 84 + _FACET.itemsize * int.from_bytes(data[80:84], "little"):
            points = np.frombuffer(data, _FACET, offset=84)["corners"].reshape(-1, 3).astype(float)
        else:
            points = np.array(_VERTEX.findall(data), dtype=float).reshape(-1, 3)
    except (OSError, ValueError):
        return np.zeros((0, 3))
    return points if np.isfinite(points).all() else points[:0]


def _outermost(points: Array) -> Array:
    """The farthest points in evenly spread directions, with the mesh scaled to be as wide as long."""
    heights, turns = 1 - (2 * np.arange(_DIRECTIONS) + 1) / _DIRECTIONS, np.arange(_DIRECTIONS) * 2.399963
    rings = np.sqrt(1 - heights**2)
    even = np.column_stack([rings * np.cos(turns), rings * np.sin(turns), heights])
    directions = np.vstack([even / np.maximum(np.ptp(points, axis=0), 1e-9), np.eye(3), -np.eye(3)])
    return points[np.unique([(points @ direction).argmax() for direction in directions])]
