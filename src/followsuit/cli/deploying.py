"""What `export`, `node` and `live` share."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated

import typer


class Plants(StrEnum):
    simulator = "simulator"
    mujoco = "mujoco"


AgentNumber = Annotated[
    int, typer.Option("--agent", metavar="I", help="The agent's number. 0 is the leader.")
]
RobotTakes = Annotated[
    str | None,
    typer.Option(
        "--output",
        metavar="KIND",
        help="What the robot takes: torque, torque-without-gravity or reference. Default: controller.output.",
    ),
]
Plant = Annotated[Plants, typer.Option("--plant", case_sensitive=False, help="What stands in for the robot.")]
Speed = Annotated[
    float, typer.Option("--speed", metavar="FACTOR", help="Scenario seconds in one real second.")
]


@contextmanager
def terminating_as_interrupt() -> Iterator[None]:
    """SIGTERM, as a service manager sends it, then ends a run in the orderly way of Ctrl-C."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)
