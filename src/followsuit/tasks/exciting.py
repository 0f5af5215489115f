"""Makes the scenario that one arm plays so that `identify` has a good log."""

import math
from typing import Any

from followsuit.errors import ScenarioError
from followsuit.identification.excitation import RAMP, exciting_waves
from followsuit.scenario.scenario import Scenario
from followsuit.tasks.identifying import believed_arm

SHORTEST, LONGEST = 4 * RAMP, 600.0


def excite(scenario: Scenario, agent: int = 1, *, reach: float = 0.5, duration: float = 30.0) -> Scenario:
    """A scenario in which one arm, in `reference` mode, follows a path that reveals its drive and masses.

    The path starts and ends at rest, where the agent's own path begins. It keeps within the arm's limits,
    and knows nothing of obstacles.

    Args:
        reach: The farthest that a joint moves from its start, in rad. A sliding joint gets 0.2 m a radian.
        duration: The length of the path, in seconds.
    """
    arm = believed_arm(scenario, agent)
    with scenario.blame():
        if not 1e-3 <= reach < math.inf:
            raise ScenarioError("reach", f"It is {reach}.", "Give an angle in radians, of 0.001 or more.")
        if not SHORTEST <= duration <= LONGEST:
            raise ScenarioError(
                "duration", f"It is {duration}.", f"Give {SHORTEST:g} to {LONGEST:g} seconds."
            )
        in_place = scenario.set({"agents.initial": None, "agents.spread": 0.0})
        start = in_place.system.initial[agent - 1, : len(arm.joints)]
        waves = exciting_waves(arm, start, reach, duration)
    tables = scenario.to_dict()["tables"]
    overrides = [
        {"agents": [1], "plant": _alone(each["plant"], agent)}
        for each in tables.get("agents", {}).get("overrides", [])
        if agent in each["agents"] and "plant" in each
    ]
    tick = scenario.system.sample_time or 0.001
    alone = {
        "graph": {"edges": [[0, 1]]},
        "plant": _alone(tables["plant"], agent),
        "leader": {"trajectory": waves.expressions()},
        "agents": {"initial": [start.tolist()], **({"overrides": overrides} if overrides else {})},
        **{name: tables[name] for name in ("sensors", "actuators") if name in tables},
        "controller": {"kind": "neural-smc", "output": "reference"},
        "simulation": {"duration": duration, "sample_time": tick, "record_time": tick, "record_signals": []},
    }
    # A table that stays is left alone, since it may hold a Python object.
    changed = {name: alone.get(name) for name in tables | alone if alone.get(name) != tables.get(name)}
    return scenario.replace(**changed, name=f"{scenario.name}-path")


def _alone(plant: dict[str, Any], agent: int) -> dict[str, Any]:
    """A table of the plant for this agent alone, with its angles as the outputs and one load throughout."""
    own = {key: value for key, value in plant.items() if key not in ("outputs", "angles")}
    if (base := own.get("base")) and isinstance(base[0], list):
        own["base"] = base[(agent - 1) % len(base)]
    if "payload" in own:
        own["payload"] = {**own["payload"], "time": 0.0}
    if isinstance(own.get("model"), dict):
        own["model"] = _alone(own["model"], agent)
    return own
