"""What a node says about itself."""

from enum import IntEnum, StrEnum


class NodeStatus(StrEnum):
    STARTING = "starting"
    TRACKING = "tracking"
    STOPPED = "stopped"

    @classmethod
    def of(cls, code: float) -> "NodeStatus":
        return (cls.STARTING, cls.TRACKING)[int(code)] if 0 <= code <= 1 else cls.STOPPED


class Count(IntEnum):
    """What became of each message."""

    ACCEPTED = 0
    REPEATED = 1
    STALE = 2
    EARLY = 3
    MALFORMED = 4
    FOREIGN = 5
