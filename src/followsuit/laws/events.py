"""Event-triggered sending."""

from typing import TYPE_CHECKING, Any

import casadi as ca
from casadi import SX

from followsuit.engine.tape import column, stack
from followsuit.errors import ScenarioError
from followsuit.laws.trace import EVENT

if TYPE_CHECKING:
    from followsuit.laws.agent import Agent


class Events:
    """An agent's message holds each triggered value as it was at its last event.

    If it holds nothing else, it also counts the events, and is sent only when that count grows.
    """

    def __init__(self, agent: "Agent") -> None:
        self.agent = agent
        self.conditions: dict[str, SX] = {}
        """For each channel, whether it has an event at this tick."""

    def held(self, name: str, value: Any, when: Any) -> SX:
        """The value at the last event, which may be now, and then the time of that event."""
        agent = self.agent
        agent.trace.needs_ticks, now = True, stack(column(value), agent.t)
        last, begun = agent.memory(f"_{name}", SX.zeros(now.shape)), agent.memory(f"_{name} begun")
        condition = column(when(last[:-1]) if callable(when) else when)
        if not condition.is_scalar() or agent.trace.round_of(stack(now, condition)):
            cause = "`when` is not one condition, or it or its value uses what is heard at the same tick."
            raise ScenarioError("controller", cause, "Give one condition. Keep what is heard in a memory.")
        self.conditions[name] = ca.logic_or(condition != 0, ca.logic_not(begun))
        held = ca.if_else(self.conditions[name], now, last)
        agent.update(f"_{name}", held)
        agent.update(f"_{name} begun", 1)
        return held

    def count(self, heartbeat: SX) -> None:
        """A silence as long as the `heartbeat` counts as an event, and so repeats the last message."""
        agent = self.agent
        sent = {channel.name for channel in agent.trace.channels if channel.sent and not channel.sensed}
        if not self.conditions or self.conditions.keys() != sent:
            return
        count, last = agent.memory("_events"), agent.memory("_last event", agent.t)
        overdue = agent.t - last > heartbeat - (0 if agent.dt is None else agent.dt / 2)
        due = ca.mmax(stack(overdue, *self.conditions.values()))
        agent.update("_events", count + due)
        agent.update("_last event", ca.if_else(due, agent.t, last))
        agent.trace.add_channel(EVENT, count + due, None)
