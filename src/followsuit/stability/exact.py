"""Margins from the linearised loop."""

import math
from functools import cached_property

from followsuit import limits
from followsuit.simulation.symbolic_loop import Role, Unsupported
from followsuit.simulation.timing import SLACK
from followsuit.stability.linearisation import Linearisation
from followsuit.stability.loci import Crossings, Loci
from followsuit.stability.stress import Stress


class Exact:
    """Of a stable loop. Each method raises `Unsupported` where the linearisation does not give its margin."""

    def __init__(self, linear: Linearisation) -> None:
        self.linear, self.loop = linear, linear.loop
        self.share = 0.9 if linear.motion.simulated else 0.999
        """How near to a margin the linearisation is checked. A simulation must still have time to settle."""

    def _crossings(self, role: Role) -> list[Crossings]:
        every = [loci for block in self.loop.blocks if (loci := Loci(block, role)).size]
        if any(loci.size > limits.COUPLED_SIGNALS for loci in every):
            raise Unsupported(f"over {limits.COUPLED_SIGNALS:,} inputs or messages all affect each other")
        return [*map(Crossings, every)]

    @cached_property
    def _at_inputs(self) -> list[Crossings]:
        return self._crossings(Role.INPUT)

    @cached_property
    def _gains(self) -> list[tuple[float, float]]:
        return [each.gain() for each in self._at_inputs]

    def _checked(self, found: float, stress: Stress) -> float:
        if not self.linear.holds_under(stress):
            limit = "no limit" if found in (0, math.inf) else f"{found:.4g}"
            raise Unsupported(f"the change takes the network out of its linearisation, which gives {limit}")
        return found

    def lowest_gain(self) -> float:
        found = max((low for low, _ in self._gains), default=0.0)
        return self._checked(found, Stress(gain=max(found / self.share, 1e-3)))

    def highest_gain(self) -> float:
        found = min((high for _, high in self._gains), default=math.inf)
        farthest = 10 if self.linear.motion.simulated else 1e3
        return self._checked(found, Stress(gain=min(found * self.share, farthest)))

    def _least_delay(self, crossings: list[Crossings]) -> float:
        found, tick = min((each.delay() for each in crossings), default=math.inf), self.loop.tick
        return tick * max(math.ceil(found / tick - SLACK) - 1, 0) if tick and found < math.inf else found

    def _near(self, delay: float) -> float:
        return min(delay * self.share, self.linear.setup.system.settings.duration / 6)

    def delay(self) -> float:
        found = self._least_delay(self._at_inputs)
        steady = not self.linear.motion.simulated  # A steady input is the same after any delay.
        return found if steady else self._checked(found, Stress(delay=self._near(found)))

    def link_delay(self) -> float:
        if any(block.carried.any() for block in self.loop.blocks):
            raise Unsupported("late messages are carried forward")
        found = self._least_delay(self._crossings(Role.HEARD))
        return self._checked(found, Stress(link_delay=self._near(found)))
