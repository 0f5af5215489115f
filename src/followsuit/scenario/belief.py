"""The table of what a controller believes, made from `[plant]` and its key `model`."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from followsuit.errors import ScenarioError
from followsuit.phrases import quote, suggest
from followsuit.plants.drive import RIGID
from followsuit.plants.plant import Plant
from followsuit.scenario.changes import merge
from followsuit.scenario.format import PLANT_MODELS, plant_kind
from followsuit.scenario.objects import as_table

Table: TypeAlias = dict[str, Any]

UNKNOWN = ("disturbance", "noise", "payload", "viscous", "coulomb")
"""The keys of `[plant]` that a controller is not told, unless `model` repeats them."""
_KINDS = {"dynamics": "equations", "A": "linear", "B": "linear"}
_NEW_PLANT = {"kind", "states", "file", "function", "object"}


def stated_model(table: Mapping[str, Any]) -> Table:
    """A table's key `model`, in whichever form, as a table of the keys that differ."""
    model = table.get("model")
    if isinstance(model, str) or (isinstance(model, dict) and "format" in model):
        return {"identified": model}
    if model is None or isinstance(model, dict):
        without = (model or {}).get("without", [])
        if not isinstance(without, list) or not all(isinstance(key, str) for key in without):
            fix = 'List keys of the plant, as in without = ["input_limit"].'
            raise ScenarioError("plant.model.without", f"{quote(without)} is not valid.", fix)
        return model or {}
    try:
        found = as_table("plant", model)
    except ScenarioError as error:
        error.key = "plant.model"
        raise
    # An object's own labels give way to the plant's.
    labels = {key: found.pop(key, None) for key in ("states", "inputs")}
    return found | {key: len(names) for key, names in labels.items() if names and "function" in found}


def believed(table: Table) -> Table:
    """The whole table of the model. It is `table` itself if the controller is told everything."""
    model = stated_model(table)
    known = PLANT_MODELS[plant_kind(table) or "equations"].model_fields
    for key in model.get("without", ()):
        if key.partition(".")[0] not in {
            name for each in PLANT_MODELS.values() for name in each.model_fields
        }:
            raise ScenarioError("plant.model.without", f"There is no key {quote(key)}.", suggest(key, known))
    if "object" not in table and _NEW_PLANT.isdisjoint(model) and _KINDS.keys().isdisjoint(model):
        _require_parameters(model, table, "plant.model")
    found = with_model(_told(table, model), model)
    return table if found == table else found


def differences(table: Table) -> list[str]:
    true, model = _flat(_without(table, ["model"])), _flat(believed(table))
    return [key for key in true | model if true.get(key) != model.get(key)]


def of_override(changes: Table, table: Table) -> tuple[Table, Table]:
    """What the controller is told of an override's `changes` to `table`, and the override's own model.

    What `table`'s model states stays as it is, unless the override brings another plant.
    """
    own, stated = stated_model(changes), stated_model(table)
    told = _told(changes, own)
    if _NEW_PLANT.isdisjoint(told):
        known = PLANT_MODELS[plant_kind(believed(table)) or "equations"].model_fields
        told = _without(told, [*_flat(stated), *_withheld(stated), *(told.keys() - known)])
    return told, own


def with_model(table: Table, model: Table) -> Table:
    """`table` with the keys of a model put in. A model with other equations keeps what they share."""
    changes = {key: value for key, value in model.items() if key != "without"}
    kind = plant_kind(changes) or next((_KINDS[key] for key in changes if key in _KINDS), None)
    if isinstance(kind, str) and kind in PLANT_MODELS and kind != plant_kind(table):
        shared = PLANT_MODELS[kind].model_fields.keys() - {"states", "inputs"}
        shared -= {"parameters"} if kind == "object" else set()
        table = {key: value for key, value in table.items() if key in shared} | {"kind": kind}
    table = _without(table, ["constants"] if "function" in changes else [])
    for key, value in changes.items():
        table = (
            {**table, key: value}
            if key in (*_NEW_PLANT, "identified")
            else merge("plant", table, {key: value})
        )
    return table


def keeping(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The scenario's `new` tables, with models that make the controller believe what it did in `old`."""
    if all(new["plant"].get(key) == old["plant"].get(key) for key in (*_NEW_PLANT, *_KINDS, "disturbance")):
        _require_parameters({} if "object" in old["plant"] else new["plant"], old["plant"], "plant")
    plant = _pinned(new["plant"], believed(old["plant"]), stated_model(old["plant"]), ())
    tables, overrides = {**new, "plant": plant}, []
    before, after = (each.get("agents", {}).get("overrides", []) for each in (old, new))
    for was, now in zip(before, after, strict=True):
        if isinstance(now.get("plant"), dict):
            told, own = of_override(was.get("plant") or {}, old["plant"])
            belief = _nested(_flat(told) | _flat(own))
            now = {**now, "plant": _pinned(now["plant"], belief, own, _flat(stated_model(plant)))}
        overrides.append(now)
    return tables | {"agents": {**new["agents"], "overrides": overrides}} if overrides else tables


def _require_parameters(changes: Table, table: Table, key: str) -> None:
    """Where the equations stay as they are, a parameter of a new name would change nothing."""
    given, known = (each.get("parameters", {}) for each in (changes, table))
    for name in given if isinstance(given, dict) and isinstance(known, dict) else ():
        if name not in known:
            raise ScenarioError(
                f"{key}.parameters.{name}", "The plant has no such number.", suggest(name, known)
            )


def _pinned(table: Table, belief: Table, model: Table, covered: Iterable[str]) -> Table:
    """`table`, with a model that states each key of `belief` that would otherwise be lost."""
    told, wanted, stated = _flat(_told(table, {})), _flat(belief), {*_flat(model), *covered}
    pins = _nested({key: value for key, value in wanted.items() if key in stated or told.get(key) != value})
    if without := [*dict.fromkeys([*model.get("without", ()), *(key for key in told if key not in wanted)])]:
        pins["without"] = without
    rest = {key: value for key, value in table.items() if key != "model"}
    return {**rest, "model": pins} if pins else rest


def _withheld(model: Table) -> list[str]:
    """The keys of the plant that a model does without.

    An identified model brings its own drive, and other equations take the place of an identified plant's.
    """
    replaced = [] if {*_KINDS, "function", "object"}.isdisjoint(model) else ["identified"]
    drive = (f"drive.{key}" for key in RIGID if "identified" in model)
    return [*model.get("without", ()), *drive, *replaced]


def _told(table: Table, model: Table) -> Table:
    told = _without(table, [*UNKNOWN, "model", *_withheld(model)])
    if isinstance(plant := told.get("object"), Plant) and plant.model is not None:
        if not isinstance(plant.model, Plant):
            fix = 'Pass the model as a plant of its own: plant={"object": plant, "model": model}.'
            raise ScenarioError("plant", "Its attribute `model` is not a plant.", fix)
        told["object"] = plant.model
    return told


def _without(table: Table, keys: Iterable[str]) -> Table:
    dropped = set(keys)
    kept = {key: value for key, value in table.items() if key not in dropped}
    for key in {key.partition(".")[0] for key in dropped if "." in key}:
        if isinstance(kept.get(key), dict):
            kept[key] = {name: value for name, value in kept[key].items() if f"{key}.{name}" not in dropped}
            if not kept[key]:
                del kept[key]
    return kept


def _flat(table: Table) -> Table:
    """With a key such as "parameters.mass" for each entry of an inner table."""
    flat: Table = {}
    for key, value in table.items():
        if isinstance(value, dict) and value and key != "identified":
            flat |= {f"{key}.{name}": item for name, item in value.items()}
        elif key != "without":
            flat[key] = value
    return flat


def _nested(flat: Table) -> Table:
    table: Table = {}
    for key, value in flat.items():
        outer, dot, name = key.partition(".")
        table[outer] = {**table.get(outer, {}), name: value} if dot else value
    return table
