"""What a node says about itself."""

from enum import IntEnum, StrEnum

from followsuit.laws.neural_smc import supervisor


class Status(StrEnum):
    STARTING = "starting"
    TRACKING = "tracking"
    STOPPED = "stopped"

    @classmethod
    def of(cls, code: float) -> "Status":
        return (cls.STARTING, cls.TRACKING)[int(code)] if 0 <= code <= 1 else cls.STOPPED


class Fault(IntEnum):
    """The stops that only a deployed agent can have. They continue the codes of a law's `status`."""

    BAD_MEASUREMENT = 11
    BAD_TIME = 12
    LAW_NOT_FINITE = 13
    NEIGHBOUR_SILENT = 14
    ASKED = 15
    CUT_OFF = 16
    PROCESS_DOWN = 17


CODES: list[IntEnum] = [*supervisor.Status, *Fault]
REASONS: dict[int, str] = {
    supervisor.Status.STARTING: "it has not yet joined the leader",
    supervisor.Status.TRACKING: "it follows the leader",
    **{int(code): why for code, why in supervisor.CAUSES.items()},
    Fault.BAD_MEASUREMENT: "a measurement was not finite",
    Fault.BAD_TIME: "the time was not finite, or far out of range",
    Fault.LAW_NOT_FINITE: "its equations gave a value that is not finite",
    Fault.NEIGHBOUR_SILENT: "a neighbour fell silent",
    Fault.ASKED: "it was asked to stop",
    Fault.CUT_OFF: "the leader was silent past links.expiry, or all that it hears were",
    Fault.PROCESS_DOWN: "its process was not running",
}


def reason(code: float) -> str:
    return REASONS.get(int(code), f"its law gave the status {code:g}")


class Count(IntEnum):
    """What became of each message."""

    ACCEPTED = 0
    REPEATED = 1
    STALE = 2
    EARLY = 3
    MALFORMED = 4
    FOREIGN = 5
