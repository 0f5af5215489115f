"""What a run leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass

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
    """(signal, time)"""
    signals: Mapping[str, Array]
    """The law's memory and what it shows, each (agent, signal, time). Matrices run row by row."""
    metrics: Mapping[str, float | Array]
    steps: int
    """Integration steps tried, by the agent that needed the most."""
    failure: Failure | None = None
