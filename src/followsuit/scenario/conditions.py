"""The tables for links, sensors, actuators and distances. Each may be absent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from followsuit.errors import ScenarioError
from followsuit.network.conditions import Actuators, Links, Sensors
from followsuit.network.graph import Graph
from followsuit.network.nearby import Nearby, Safety
from followsuit.plants.plant import GAIN, Plant
from followsuit.simulation.system import Group

CONDITIONS: dict[str, type[BaseModel]] = {
    "links": Links,
    "sensors": Sensors,
    "actuators": Actuators,
    "nearby": Nearby,
    "safety": Safety,
}


def check_conditions(tables: Mapping[str, Any], graph: Graph, plants: Sequence[Plant]) -> None:
    """Refuses conditions that do not fit the graph or the plant."""
    for key in ("encoder_bits", "side") if "sensors" in tables else ():
        if getattr(tables["sensors"], key) != getattr(Sensors(), key) and not all(
            plant.encoded for plant in plants
        ):
            raise ScenarioError(f"sensors.{key}", "Only arms have encoders.", "Remove it, or use noise.")
    if "sensors" in tables and tables["sensors"].wrench is not None and "grip" not in plants[0].parameters:
        raise ScenarioError(
            "sensors.wrench", "Wrist sensors serve to carry an [object].", "Add that, or remove it."
        )
    if "sensors" in tables and tables["sensors"].noise == []:
        raise ScenarioError(
            "sensors.noise", "It is empty.", "Give one number, or one for each measured signal."
        )
    for key in ("outages", "overrides") if "links" in tables else ():
        entries = getattr(tables["links"], key)
        if any(entry.edges for entry in entries):
            edges = set(zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True))
        for index, entry in enumerate(entries):
            if unknown := [edge for edge in entry.edges or () if edge not in edges]:
                cause = f"The graph has no edge {list(unknown[0])}."
                raise ScenarioError(f"links.{key}[{index}].edges", cause, "Edges run [sender, receiver].")


def with_gain(
    groups: tuple[Group, ...], actuators: Actuators | None
) -> tuple[tuple[Group, ...], Actuators | None]:
    """Moves `actuators.gain` to the true plants, out of the laws' reach. Alone, it calls for no ticks."""
    if actuators is None or "gain" not in actuators.model_fields_set:
        return groups, actuators
    if actuators.gain != 1:
        groups = tuple(
            replace(group, plant=group.plant.with_parameters({GAIN: actuators.gain})) for group in groups
        )
    rest = actuators.model_dump(exclude={"gain"}, exclude_unset=True)
    return groups, Actuators(**rest) if rest else None


def with_sensors(groups: tuple[Group, ...], sensors: Sensors | None) -> tuple[Group, ...]:
    """The groups, with each arm's sensors on the side of its gears that the table names."""
    if sensors is None or sensors.side == "motor":
        return groups
    return tuple(replace(group, plant=group.plant.changed(link_sensors=True)) for group in groups)
