"""Checks a table against its model, and words pydantic's findings as a key, a cause and a fix."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from followsuit.errors import ScenarioError
from followsuit.phrases import listing, nearest, quote, suggest

Model = TypeVar("Model", bound=BaseModel)

_KINDS = {
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text in quotes",
    "list": "a list",
    "tuple": "a list",
    "dict": "a table",
    "model": "a table",
    "callable": "a Python function",
}
_RULES = {
    "finite_number": "Use a finite number.",
    "int_from_float": "Use a whole number.",
    "greater_than": "Use a number above {gt:g}.",
    "greater_than_equal": "Use {ge:g} or more.",
    "less_than": "Use a number below {lt:g}.",
    "less_than_equal": "Use at most {le:,.16g}.",
    "too_short": "Give at least {min_length:,}.",
    "too_long": "Give at most {max_length:,}.",
    "literal_error": "Use {expected}.",
}


def validate(
    model: type[Model], data: Mapping[str, Any], key: str, homes: Mapping[str, str], context: object = None
) -> Model:
    """The table named `key` as a `model`. `homes` says in which other table a stray key belongs."""
    try:
        table = model.model_validate(data, context=context)
    except ValidationError as error:
        raise _explain(error.errors(include_url=False), model, data, key, homes) from None
    _refuse_booleans(data, table, key)
    return table


def _explain(
    errors: list[ErrorDetails], model: type[BaseModel], data: object, table: str, homes: Mapping[str, str]
) -> ScenarioError:
    # A misspelt key also leaves one missing, and a union fails once for each of its forms.
    # So an unknown key comes first, then the form that got furthest.
    paths = [_path(data, error) for error in errors[:1000]]
    path, error = min(
        zip(paths, errors, strict=False),
        key=lambda pair: (pair[1]["type"] != "extra_forbidden", -len(pair[0]), bool(_wanted(pair[1]))),
    )
    key = table + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    kind, value, details = error["type"], error["input"], error.get("ctx", {})
    if isinstance(details.get("error"), ScenarioError):
        return details["error"]
    if kind == "extra_forbidden":
        word, known = str(path[-1]), _keys(model, path[:-1])
        if word in homes and word not in map(str.casefold, known):
            return ScenarioError(key, "This key is unknown here.", f"Move it to [{homes[word]}].")
        return ScenarioError(key, "This key is unknown.", suggest(word, known))
    if kind == "missing":
        return ScenarioError(key, "It is missing.", "Add it.")
    if kind in ("too_short", "too_long"):
        return ScenarioError(key, f"Its length is {len(value):,}.", _RULES[kind].format(**details))
    if _wanted(error):
        forms = dict.fromkeys(
            _wanted(other) for place, other in zip(paths, errors, strict=False) if place == path
        )
        fix = f"Use {listing(filter(None, forms), 'or')}."
    elif kind == "literal_error" and (match := nearest(str(value), details["expected"].split("'")[1::2])):
        fix = f"Did you mean '{match}'?"
    elif kind in _RULES:
        fix = _RULES[kind].format(**details)
    else:
        fix = error["msg"].removeprefix("Value error, ").rstrip(".") + "."
    return ScenarioError(key, f"{quote(value)} is not valid." if path else "", fix)


def _wanted(error: ErrorDetails) -> str | None:
    """What the value should have been, if it has the wrong type."""
    name, _, fault = error["type"].partition("_")
    return _KINDS.get(name) if fault in ("type", "parsing") else None


def _path(data: Any, error: ErrorDetails) -> list[str | int]:
    """The keys and indices that lead to the fault, without the labels of unions' forms."""
    path: list[str | int] = []
    for part in error["loc"]:
        if part in (data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()):
            data = data[part]
            path.append(part)
    return [*path, error["loc"][-1]] if error["type"] == "missing" else path


def _keys(model: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    """The keys of the table at `path`."""
    for part in path:
        if part in model.model_fields:
            model = next(_models(model.model_fields[str(part)].annotation), model)
    return list(model.model_fields)


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _refuse_booleans(given: Any, read: Any, key: str) -> None:
    """Pydantic reads `true` as the number 1, which nobody means."""
    if isinstance(given, bool) and not isinstance(read, bool):
        raise ScenarioError(key, f"{str(given).lower()} is not valid.", "Use a number.")
    if isinstance(given, dict):
        fields = read if isinstance(read, dict) else vars(read)
        for name in given.keys() & fields.keys():
            _refuse_booleans(given[name], fields[name], f"{key}.{name}")
    elif isinstance(given, list) and isinstance(read, list | tuple) and _may_hold_booleans(given):
        for index, (item, value) in enumerate(zip(given, read, strict=False)):
            if isinstance(item, bool | dict | list):
                _refuse_booleans(item, value, f"{key}[{index}]")


def _may_hold_booleans(items: list[Any]) -> bool:
    """A quick look, which spares long lists of numbers a step of Python for each."""
    kinds = set(map(type, items))
    if kinds == {list}:
        return _may_hold_booleans(list(chain.from_iterable(items)))
    return not kinds.isdisjoint((bool, dict, list))


def one_of(table: BaseModel, key: str, *choices: str) -> str:
    """Which of the keys the table gives. It must give exactly one."""
    given = [choice for choice in choices if getattr(table, choice) is not None]
    if not given:
        raise ScenarioError(key, f"It has none of {listing(choices)}.", "Give one of them.")
    if len(given) > 1:
        raise ScenarioError(key, f"It has {listing(given)} together.", "Keep only one of them.")
    return given[0]
