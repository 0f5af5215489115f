"""The options that `compare`, `sweep` and `tune` share, and how they are read."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from followsuit import limits
from followsuit.cli.common import parse_change, parse_value
from followsuit.errors import ScenarioError
from followsuit.phrases import quote, suggest

if TYPE_CHECKING:
    from followsuit.studies.running.plan import Vary

_VARY = (
    "Vary a key over a list, as in controller.gain=5,10,20; over linspace(A,B,N) or geomspace(A,B,N); "
    "or at random, by uniform(A,B), loguniform(A,B), normal(MEAN,SD) or within(SHARE)."
)
Varied = Annotated[list[str] | None, typer.Option("--vary", metavar="KEY=VALUES", help=_VARY)]
Seed = Annotated[
    int | None, typer.Option("--seed", metavar="N", help="The first seed. Default: the scenario's.")
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
]


def parse_vary(texts: Iterable[str] | None) -> "Vary":
    from followsuit.studies.running.plan import full_key

    vary = {}
    for text in texts or ():
        key, _, values = (part.strip() for part in text.partition("="))
        if not values:
            raise ScenarioError("--vary", f"{quote(text)} has no values.", _VARY)
        if (key := full_key(key)) in vary:
            raise ScenarioError(key, "It is varied twice.", "Give all its values in one --vary.")
        vary[key] = _choice(key, values)
    return vary


def _choice(key: str, text: str) -> Any:
    import numpy as np

    from followsuit.studies.running.distributions import LogUniform, Normal, Uniform, Within

    if not (call := re.fullmatch(r"(\w+)\s*\((.*)\)", text)) or len(split(text, ",")) > 1:
        return [parse_value(part, key) for part in split(text, ",")]
    ways: dict[str, Any] = {way.__name__.lower(): way for way in (Uniform, LogUniform, Normal, Within)}
    ways |= {"linspace": np.linspace, "geomspace": np.geomspace}
    name, arguments = call[1].lower(), [parse_value(part, key) for part in split(call[2], ",")]
    if name not in ways:
        raise ScenarioError(key, f"{quote(call[1])} is no way to vary it.", suggest(name, ways))
    try:
        if not name.endswith("space"):
            return ways[name](*arguments)
        low, high, steps = arguments
        if not 0 < steps <= limits.RANGE_STEPS:
            raise ScenarioError(
                key, f"{quote(text)} has {steps} steps.", f"Use from 1 to {limits.RANGE_STEPS:,}."
            )
        with np.errstate(all="raise"):
            return [float(f"{value:.12g}") for value in ways[name](low, high, steps)]
    except ScenarioError:
        raise
    except (TypeError, ValueError, FloatingPointError):
        raise ScenarioError(key, f"{quote(text)} has the wrong arguments.", _VARY) from None


def parse_limits(texts: Sequence[str] | None) -> dict[str, Any]:
    """A name alone gives None."""
    return dict(parse_change(text) if "=" in text else (text.strip(), None) for text in texts or ())


def split(text: str, separator: str) -> list[str]:
    """The parts between the separators that stand outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r""""[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]
