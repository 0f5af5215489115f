"""A Franka Robotics arm under torque control, through `pylibfranka`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np

from followsuit.deploy.node import Node
from followsuit.errors import ComputationError, ScenarioError
from followsuit.extras import require
from followsuit.laws.supervision import RobotOptions
from followsuit.parameters import Array
from followsuit.phrases import listing

JOINTS, SAMPLE_TIME, RATE_LIMIT = 7, 0.001, 1000.0
TORQUE_STEP = 0.999 * RATE_LIMIT * SAMPLE_TIME
"""The most that a torque changes in a tick (N m). The robot stops at the rate limit itself."""


class Franka:
    """A driver for the Franka arm at `address`, to pass to `serve`.

    Use it in a `with` block, whose end hands the arm back to the robot's own controller.
    Torque control begins with the node's first tick. With `realtime=False` it runs on a kernel that is not
    real-time, where the robot may stop for a late answer.
    """

    def __init__(self, node: Node, address: str, *, realtime: bool = True) -> None:
        _require_fit(node)
        self._library = library = require("pylibfranka", "pylibfranka")
        self._address, self._measured = address, len(node.measured)
        self._motor_side = getattr(node.node_layout.system.sensors, "side", "motor") == "motor"
        self._control: Any = None
        self._state: Any = None
        self._torque: Array | None = None
        self._failure: ComputationError | None = None
        config = library.RealtimeConfig.kEnforce if realtime else library.RealtimeConfig.kIgnore
        try:
            self._robot = library.Robot(address, config)
        except library.RealtimeException as error:
            fix = (
                "Run on a real-time kernel with the right to use it, or pass --no-realtime (realtime=False)."
            )
            raise ScenarioError("--franka", f"{_plain(error)}.", fix) from None
        except (library.FrankaException, RuntimeError) as error:
            fix = "Check the address, activate FCI in Desk, and match pylibfranka's version to the robot's."
            raise ScenarioError("--franka", f"There is no link to {address}: {_plain(error)}.", fix) from None

    def wait(self) -> float:
        with self._talking():
            self._control = self._control or self._robot.start_torque_control()
            self._state, elapsed = self._control.readOnce()
        return elapsed.to_sec()

    def read(self) -> Array:
        state = self._state
        position, velocity = (state.theta, state.dtheta) if self._motor_side else (state.q, state.dq)
        return np.array([*position, *velocity][: self._measured])

    def write(self, command: Array, last: bool = False) -> None:
        """Zero at first. Later torques keep within a step of two others.

        One is the last that the robot says it took, since later ones may be lost. The other is the last
        that was sent, since it may only be late.
        """
        if self._torque is None:
            self._torque = np.zeros(JOINTS)
        else:
            for near in (np.array(self._state.tau_J_d), self._torque):
                command = np.clip(command, near - TORQUE_STEP, near + TORQUE_STEP)
            self._torque = command
        torques = self._library.Torques(self._torque.tolist())
        torques.motion_finished = last
        with self._talking():
            self._control.writeOnce(torques)

    def close(self) -> None:
        """Ends the motion. The robot's own controller then holds the arm."""
        try:
            if self._control and not self._failure:
                self.wait()
                self.write(np.array(self._state.tau_J_d), last=True)
        finally:
            self._control = self._robot = None  # Letting go cancels a motion that is still on, and hangs up.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> None:
        with suppress(*[ComputationError] if error else []):
            self.close()

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """After an error of the robot's it is never driven again: a person has to look first."""
        if self._failure:
            raise self._failure
        try:
            yield
        except (self._library.FrankaException, RuntimeError) as error:
            self._failure = ComputationError(
                f"The Franka at {self._address} is not under our control: {_plain(error)}. "
                "Remove the cause, clear the error and unlock the joints in Desk, and start the node again."
            )
            raise self._failure from None


def _plain(error: Exception) -> str:
    return " ".join(str(error).removeprefix("libfranka: ").split()).rstrip(".!")


def _require_fit(node: Node) -> None:
    """Refuses a scenario that would drive the arm wrongly, before anything is connected."""
    if not node.agent:
        raise ScenarioError("--franka", "The leader has no arm.", "Choose an agent from 1 up.")
    joints = list(getattr(node.node_layout.group.plant, "joints", ()))
    numbers = [int(found[0]) for name in joints if (found := re.search(r"\d+$", name))]
    if len(joints) != JOINTS or numbers != sorted(numbers):
        cause = f"A Franka has {JOINTS} joints, and the plant has {listing(joints or ['none'], most=9)}."
        raise ScenarioError(
            "plant.joints", cause, "List the arm's joints from the base up, without the fingers."
        )
    if node.output != "torque-without-gravity":
        cause = f'A Franka takes torques and adds gravity itself, but the output is "{node.output}".'
        raise ScenarioError("controller.output", cause, 'Set it to "torque-without-gravity".')
    if node.sample_time != SAMPLE_TIME:
        cause = f"A Franka ticks every {SAMPLE_TIME} s, and the node every {node.sample_time:g} s."
        raise ScenarioError("simulation.sample_time", cause, f"Set it to {SAMPLE_TIME}.")
    law = node.node_layout.group.law
    rate = law.torque_rate_limit if isinstance(law, RobotOptions) else RATE_LIMIT
    if rate is None or np.max(rate) > RATE_LIMIT:
        cause = f"A Franka stops if a torque changes by {RATE_LIMIT:g} N m/s, and the law does not know that."
        raise ScenarioError("controller.torque_rate_limit", cause, f"Set it to {RATE_LIMIT:g} or less.")
