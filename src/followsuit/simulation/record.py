"""What a run leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from followsuit.parameters import Array


@dataclass(frozen=True)
class Failure:
    """Where a run broke down. Agent 0 is the leader."""

    agent: int
    time: float
    message: str


@dataclass(frozen=True, eq=False)
class Record:
    """Stored samples and metrics, all finite. After a failure they reach up to it."""

    time: Array
    """(time,)"""
    states: Array
    """(agent, signal, time)"""
    inputs: Array
    """(agent, signal, time)"""
    leader: Array
    """(shared signal, time)"""
    signals: Mapping[str, Array]
    """The law's memory and what it shows, each (agent, signal, time). Matrices run row by row."""
    metrics: Mapping[str, float | Array]
    steps: int
    """Integration steps tried, by the agent that needed the most."""
    failure: Failure | None = None
    reference: Array | None = None
    """(agent, output, time): where each agent should be, if that is not the leader plus a fixed offset."""
    local_errors: Array | None = None
    """(agent, signal, time), if the graph switches or the offsets move."""
    shared: Array | None = None
    """(agent, shared signal, time), if those are not the leading states."""
    edge_signals: Mapping[str, Array] = field(default_factory=dict)
    """The law's memory on the edges, each (edge, signal, time), in the order of the graph's edges."""
    leaders: Array | None = None
    """(leader, shared signal, time), if there are several."""
    sample_time: float | None = None
    """The tick that was used, or None for continuous feedback."""
    notes: tuple[str, ...] = ()
    """What a law that learns has to say about the run."""
    alerts: tuple[str, ...] = ()
    """That arms stopped, saturated or shook."""
