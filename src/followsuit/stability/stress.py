"""Makes a system's conditions worse, and does not tell its controller."""

from dataclasses import dataclass, replace
from typing import Any

from followsuit.network.conditions import Actuators, Links
from followsuit.plants.plant import GAIN, Plant
from followsuit.simulation.system import DEFAULT_SAMPLE_TIME, System
from followsuit.simulation.timing import whole_ticks


def tick_for(system: System) -> float:
    """Delays are simulated in whole ticks, so continuous feedback is given short ones."""
    return system.sample_time or min(DEFAULT_SAMPLE_TIME, system.settings.duration / 5000)


@dataclass(frozen=True)
class Stress:
    """A factor on every input, and further seconds in every actuator and on every link."""

    gain: float = 1.0
    delay: float = 0.0
    link_delay: float = 0.0

    def on(self, system: System) -> System:
        tick, changes = tick_for(system), dict[str, Any]()

        def later(stated: float, further: float) -> float:
            return tick * (whole_ticks(stated, tick) + whole_ticks(further, tick))

        def scaled(plant: Plant) -> Plant:
            stated = plant.value(GAIN) if GAIN in plant.parameters else 1.0
            return plant.with_parameters({GAIN: self.gain * stated})

        if self.gain != 1:
            changes["groups"] = tuple(replace(group, plant=scaled(group.plant)) for group in system.groups)
        if self.delay:
            actuators = system.actuators or Actuators()
            changes["actuators"] = actuators.model_copy(
                update={"latency": later(actuators.latency, self.delay)}
            )
        if self.link_delay:
            links = system.links or Links()
            overrides = [
                link
                if link.delay is None
                else link.model_copy(update={"delay": later(link.delay, self.link_delay)})
                for link in links.overrides
            ]
            changes["links"] = links.model_copy(
                update={"delay": later(links.delay, self.link_delay), "overrides": overrides}
            )
        if self.delay or self.link_delay:
            changes["settings"] = system.settings.model_copy(update={"sample_time": tick})
        return replace(
            system, designed_for=system.designed_for or (system.links, system.actuators), **changes
        )
