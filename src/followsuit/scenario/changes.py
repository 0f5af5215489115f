"""Reads and changes a scenario's tables by key, as in `plant.masses[0]`. Nothing is changed in place."""

import copy
import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from followsuit.errors import ScenarioError
from followsuit.laws.law import Law
from followsuit.phrases import count, quote, suggest
from followsuit.scenario.format import KINDS_OF, MODELS, check_tables, model_of
from followsuit.scenario.validation import validate

_KEY = re.compile(r"[^.\[\]]+(\.[^.\[\]]+|\[[0-9]{1,9}\]){0,8}")


def split(key: str) -> list[str]:
    """The table that `key` names, then the keys and indices within it."""
    if not _KEY.fullmatch(key):
        raise ScenarioError("", f"{quote(key)} is not a key.", "Write it like cost.R or plant.masses[0].")
    path = re.findall(r"[^.\[\]]+", key)
    check_tables(path[:1])
    return path


def look_up(node: Any, path: list[str], key: str) -> Any:
    """The value at `path` within `node`."""
    for part in path:
        if isinstance(node, list | tuple):
            node = node[_index(node, part, key)]
        elif part in (known := _fields(node)):
            node = known[part]
        else:
            raise ScenarioError(key, "This key is unknown.", suggest(part, known))
    return node


def assign(node: Any, path: list[str], value: Any, key: str) -> Any:
    """A copy of `node` with `value` at `path`. None removes what is there."""
    if not path:
        return value
    part, rest = path[0], path[1:]
    if isinstance(node, list | tuple):
        index = _index(node, part, key)
        item = assign(node[index], rest, value, key)
        return [*node[:index], *([] if item is None else [item]), *node[index + 1 :]]
    if isinstance(node, Law):
        return _law_with(node, part, assign(look_up(node, [part], key), rest, value, key))
    if isinstance(node, dict) or (node is None and not part.isdecimal()):
        table = dict(node or {})
        table[part] = assign(table.get(part), rest, value, key)
        return {name: item for name, item in table.items() if item is not None}
    raise ScenarioError(key, f"{quote(node)} has no part {quote(part)}.", "Set the whole value.")


def without_old_sources(tables: Mapping[str, Any], paths: Iterable[list[str]]) -> dict[str, Any]:
    """Drops a table that is about to get another source, such as a graph's `kind` in place of `edges`."""
    kept = dict(tables)
    for name, *keys in paths:
        old = tables.get(name)
        is_source = len(keys) == 1 and keys[0] in getattr(MODELS.get(name), "sources", ())
        if is_source and not (isinstance(old, dict) and keys[0] in old):
            kept.pop(name, None)
    return kept


def with_kind(name: str, table: Any, kind: Any) -> dict[str, Any]:
    """The table under another `kind`, keeping those of its keys that the new kind has too."""
    known = model_of(name, {"kind": kind}).model_fields
    kept = table.items() if isinstance(table, dict) else ()
    return {**{key: value for key, value in kept if key in known}, "kind": kind}


def merge(name: str, table: Any, changes: Any) -> Any:
    """The table `name` with the keys of `changes` put in. An object replaces it whole."""
    if changes is None:
        return table
    if not isinstance(changes, dict) or "function" in changes or "object" in changes:
        return changes
    if name in KINDS_OF and "kind" in changes:
        table = with_kind(name, table, changes["kind"])
    for key, value in changes.items():
        old = table.get(key) if isinstance(table, dict) else None
        both = isinstance(old, dict) and isinstance(value, dict)
        table = assign(table, [key], {**old, **value} if both else value, f"{name}.{key}")  # type: ignore[dict-item]
    return table


def _index(items: list[Any] | tuple[Any, ...], part: str, key: str) -> int:
    if not (part.isdecimal() and len(part) < 10 and int(part) < len(items)):
        cause = f"The list has {count(len(items), 'item')}, and no item {quote(part)}."
        raise ScenarioError(key, cause, "Items count from 0.")
    return int(part)


def _fields(node: Any) -> Mapping[str, Any]:
    """The keys of a table, or the public data of an object, with that of a law's class."""
    if isinstance(node, dict):
        return node
    if isinstance(node, Law) and not isinstance(node, BaseModel):
        values = {name: getattr(node, name) for name in dir(node) if not name.startswith("_")}
        return {name: value for name, value in values.items() if not callable(value)}
    return getattr(node, "__dict__", {})


def _law_with(law: Any, name: str, value: Any) -> Any:
    if isinstance(law, BaseModel):
        given = {key: getattr(law, key) for key in law.model_fields_set}
        return validate(type(law), assign(given, [name], value, name), "controller", {})
    if dataclasses.is_dataclass(law) and name in (field.name for field in dataclasses.fields(law)):
        return dataclasses.replace(law, **{name: value})  # type: ignore[type-var]
    changed = copy.copy(law)
    object.__setattr__(changed, name, value)
    return changed
