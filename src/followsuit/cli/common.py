"""The arguments and options that commands share.

A command's body stands in `with terminal(as_json) as term:` and writes through an `Output`.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from followsuit.errors import ScenarioError
from followsuit.phrases import quote

if TYPE_CHECKING:
    from followsuit.scenario.scenario import Scenario

Source = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or the name of a bundled one.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in cost.R=2. No value removes it."),
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Where to write. Default: results/NAME.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace files that would otherwise be kept.")]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print one JSON object; all else goes to standard error.")
]
Threads = Annotated[int | None, typer.Option("--threads", metavar="N", min=1, help="Use at most N cores.")]


def open_scenario(source: str, changes: list[str] | None) -> "Scenario":
    """The scenario, with the `--set` options applied."""
    from followsuit.scenario.loading import load

    return load(source, dict(parse_change(change) for change in changes or ()))


def parse_change(change: str) -> tuple[str, Any]:
    key, equals, text = change.partition("=")
    if not equals:
        raise ScenarioError("--set", f"{quote(change)} has no value.", "Write it like simulation.duration=5.")
    return key.strip(), parse_value(text, key.strip())


def parse_value(text: str, key: str) -> Any:
    """A TOML value. Text needs no quotes, and nothing at all gives None."""
    from followsuit.scenario.syntax import parse_toml

    text = text.strip()
    if not text:
        return None
    with suppress(ScenarioError):
        return parse_toml(f"value = {text}")["value"]
    with suppress(ValueError):
        return float(text)
    if text[0] in "[{\"'":
        fix = "Close its brackets and quote any text, as in --set 'leader.trajectory=[\"sin(t)\", 0.5]'."
        raise ScenarioError(key, f"{quote(text)} is not a TOML value.", fix)
    return text
