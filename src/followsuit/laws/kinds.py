"""The laws that a scenario can name. Each is imported only when it is used."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from followsuit.laws.law import Law

KINDS = {
    "none": "followsuit.laws.linear:NoInput",
    "linear": "followsuit.laws.linear:Linear",
    "pi": "followsuit.laws.pi:Pi",
    "event-triggered": "followsuit.laws.event_triggered:EventTriggered",
    "headway": "followsuit.laws.headway:Headway",
    "lqr": "followsuit.laws.lqr.law:Lqr",
    "fadp-published": "followsuit.laws.fadp_published:FadpPublished",
    "neural-smc-published": "followsuit.laws.neural_smc_published:NeuralSmcPublished",
    "fadp": "followsuit.games.fadp:Fadp",
    "actor-critic": "followsuit.games.actor_critic:ActorCritic",
    "neural-smc": "followsuit.laws.neural_smc.law:NeuralSmc",
    "sliding-mode": "followsuit.laws.sliding_mode:SlidingMode",
}


def law_type(kind: str) -> "type[Law]":
    return pkgutil.resolve_name(KINDS[kind])


def kind_of(value: object) -> str | None:
    """The kind of a built-in law. None for anything else, a user's subclass of one included."""
    place = f"{type(value).__module__}:{type(value).__qualname__}"
    return next((kind for kind, own in KINDS.items() if own == place), None)
