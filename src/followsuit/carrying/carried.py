"""The object of a scenario, with all that is worked out before a run."""

from dataclasses import dataclass

from followsuit.carrying.grips import FreeBody
from followsuit.carrying.plan import CarryPlan, Surroundings
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class Carried:
    """What each arm knows of the object, and its true grip, are parameters of its model and of its plant."""

    body: FreeBody
    start: Array
    """The true state at time zero, as `grips.STATES` describes it."""
    followed: Array
    """(3, 3): the projector on the directions in which all arms can move it."""
    size: Array
    """(2, 3): the lowest and the highest corner of the box that shows it."""
    surroundings: Surroundings
    plan: CarryPlan
    notes: tuple[str, ...]
