"""A scenario's tables as TOML, with each matrix row on one line."""

from collections.abc import Mapping
from typing import Any

import tomli_w

_WIDTH = 100


def to_toml(tables: Mapping[str, Any], renamed: Mapping[str, str] | None = None) -> str:
    """`renamed` gives new names to the files that the tables point to."""
    lines = []
    for name, table in tables.items():
        lines += [
            "",
            f"[{name}]",
            *(_pair(key, value, renamed or {}, wrap=True) for key, value in table.items()),
        ]
    return "\n".join(lines[1:]) + "\n"


def _pair(key: str, value: Any, renamed: Mapping[str, str], wrap: bool = False) -> str:
    start = tomli_w.dumps({key: 0}).removesuffix("0\n")
    text = _value(renamed.get(value, value) if isinstance(value, str) else value, renamed)
    if wrap and len(start + text) > _WIDTH and isinstance(value, list):
        text = "".join(["[\n", *(f"    {_value(item, renamed)},\n" for item in value), "]"])
    return start + text


def _value(value: Any, renamed: Mapping[str, str]) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_pair(key, item, renamed) for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(_value(item, renamed) for item in value) + "]"
    if type(value) in (int, float):
        return repr(value)
    return tomli_w.dumps({"value": value}).removeprefix("value = ").removesuffix("\n")
