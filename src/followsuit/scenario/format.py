"""Which tables a scenario has, and which model checks each."""

from collections.abc import Collection
from functools import cache
from typing import Any

from pydantic import BaseModel

from followsuit.errors import ScenarioError
from followsuit.laws.kinds import KINDS, law_type
from followsuit.laws.law import Law
from followsuit.network.graph import Graph
from followsuit.phrases import listing, quote, suggest
from followsuit.plants.leader import Leader
from followsuit.scenario.conditions import CONDITIONS
from followsuit.scenario.context import Context
from followsuit.scenario.tables.agents_table import AgentsTable
from followsuit.scenario.tables.arm_tables import MjcfTable, TwoLinkTable, UrdfTable
from followsuit.scenario.tables.cost_table import CostTable
from followsuit.scenario.tables.coupling_table import CouplingTable
from followsuit.scenario.tables.graph_table import GraphTable
from followsuit.scenario.tables.leader_table import LeaderTable
from followsuit.scenario.tables.metrics_table import MetricsTable, read_metrics
from followsuit.scenario.tables.object_table import CarriedTable
from followsuit.scenario.tables.plant_tables import EquationsTable, FunctionTable, LinearTable, ObjectTable
from followsuit.scenario.validation import validate
from followsuit.simulation.system import Settings

MODELS: dict[str, type[BaseModel]] = {
    "graph": GraphTable,
    "coupling": CouplingTable,
    "object": CarriedTable,
    "leader": LeaderTable,
    "agents": AgentsTable,
    "cost": CostTable,
    **CONDITIONS,
    "metrics": MetricsTable,
    "simulation": Settings,
}
"""The tables with one model. That of `[plant]` and `[controller]` depends on their `kind`."""
PLANTS: dict[str, type[BaseModel]] = {
    "equations": EquationsTable,
    "linear": LinearTable,
    "two-link": TwoLinkTable,
    "urdf": UrdfTable,
    "mjcf": MjcfTable,
}
PLANT_MODELS: dict[str, type[BaseModel]] = {**PLANTS, "function": FunctionTable, "object": ObjectTable}
"""With the kinds that only Python can give."""
KINDS_OF: dict[str, Collection[str]] = {"plant": PLANTS, "controller": KINDS}
TABLES = tuple(
    dict.fromkeys(["graph", "plant", "coupling", "leader", "agents", "cost", "controller", *MODELS])
)
REQUIRED = ("graph", "plant")
OBJECTS: dict[str, type] = {"graph": Graph, "leader": Leader, "controller": Law}
"""What may stand in place of a table, ready made."""
PYTHON = "python"
"""The only key of the table that a stored scenario has in place of a Python object."""


def check_tables(names: Collection[str]) -> None:
    """Refuses an unknown table."""
    for name in names:
        if name in TABLES:
            continue
        if name in _homes():
            raise ScenarioError(name, "This key stands outside a table.", f"Put it under [{_homes()[name]}].")
        raise ScenarioError(name, "This table is unknown.", suggest(name, TABLES))


def plant_kind(table: dict[str, Any]) -> Any:
    """A table that holds a function or an object need not say so."""
    return table.get("kind") or next((key for key in ("function", "object") if key in table), None)


def model_of(name: str, table: dict[str, Any]) -> Any:
    """The model that checks this table."""
    if name in MODELS:
        return MODELS[name]
    kind, kinds = table.get("kind"), KINDS_OF[name]
    if name == "plant" and (own := plant_kind(table)) in ("function", "object") and own in table:
        return PLANT_MODELS[own]
    if kind is None:
        raise ScenarioError(f"{name}.kind", "It is missing.", f"Use {listing(kinds, 'or', most=40)}.")
    if not isinstance(kind, str) or kind not in kinds:
        raise ScenarioError(f"{name}.kind", f"{quote(kind)} is unknown.", suggest(str(kind), kinds))
    return PLANTS[kind] if name == "plant" else law_type(kind)


def read(name: str, table: Any, context: Context) -> Any:
    """The table, checked and with its defaults. A ready-made object passes as it is."""
    if isinstance(table, OBJECTS.get(name, ())):
        return table
    if table is None:
        if name in REQUIRED:
            raise ScenarioError(
                name, "This table is missing.", f"Add [{name}]; `followsuit new` copies examples."
            )
        table = {"kind": "none"} if name == "controller" else {}
    if not isinstance(table, dict):
        raise ScenarioError(name, f"{quote(table)} is not a table.", f"Write [{name}], with its keys below.")
    for value in (table, *table.values()):
        if isinstance(value, dict) and list(value) == [PYTHON]:
            cause = f"It was the Python object {quote(value[PYTHON])}, and files hold no code."
            raise ScenarioError(name, cause, f"Pass it again, with scenario.replace({name}=...).")
    if name == "metrics":
        return read_metrics(table)
    model = model_of(name, table)
    if name == "controller":
        table = {key: value for key, value in table.items() if key != "kind"}
    return validate(model, table, name, _homes(), context)


@cache
def _homes() -> dict[str, str]:
    """The table in which each key belongs."""
    models = [*(("plant", model) for model in PLANTS.values()), *MODELS.items()]
    homes = {key: name for name, model in models for key in model.model_fields}
    homes |= dict.fromkeys(CONDITIONS["links"].model_fields, "links")
    homes |= dict.fromkeys(GraphTable.model_fields, "graph")
    homes |= dict.fromkeys(("states", "dynamics", "outputs"), "plant")
    return {
        key: name for key, name in homes.items() if key not in ("kind", "file", "parameters", "root", "model")
    }
