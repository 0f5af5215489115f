"""An arm that MuJoCo simulates: a second opinion on the plant."""

import math

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.deploy.node import Node
from followsuit.deploy.robots.mujoco_model import MujocoModel
from followsuit.deploy.robots.simulated import Simulated
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.plants.arm import Arm
from followsuit.plants.plant import GAIN, NOISE
from followsuit.plants.residual import residual_torque

PHASE = 0.25
"""How far (rad) the fastest swing of the springs may turn in one of MuJoCo's steps."""
MOST_STEPS = 200
"""In a tick."""


class MujocoArm(Simulated):
    """The scenario's arm, with its drives, disturbance and payload, moved by MuJoCo's own dynamics."""

    def __init__(self, node: Node, state: Array | None = None) -> None:
        super().__init__(node, state)
        if not isinstance(arm := self.plant, Arm):
            raise ScenarioError("--plant", "MuJoCo stands in only for arms.", "Use --plant simulator.")
        self.arm, self._steps = arm, _steps(arm, self.state, self.node_layout.dt)
        self._built = built = MujocoModel(arm, self.node_layout.dt / self._steps)
        self.model, self.data = built.model, built.mujoco.MjData(built.model)
        built.set_state(self.data, self.state)
        self._payload_time = float(arm.value("payload time")) if "payload" in arm.parameters else np.inf
        self._outside = _outside_torques(arm)
        self._acting: Array | None = None
        self._gain = float(arm.value(GAIN)) if GAIN in arm.parameters else 1.0

    def advance(self) -> Array | None:
        built, data, arm, before = self._built, self.data, self.arm, self.data.time
        if self.time >= self._payload_time:
            built.set_masses(arm.value("moments") + arm.value("payload"))
            self._payload_time = np.inf
        on_rotors, on_links = self._outside(self.time, self.state).full().T if self._outside else (0.0, 0.0)
        data.qfrc_applied[built.twists] = on_links if built.twists.size else 0.0
        for torque in self._lagged():
            data.qfrc_applied[built.rotors] = self._gain * torque + on_rotors + on_links
            built.mujoco.mj_step(self.model, data)
        if data.time <= before or data.warning[built.mujoco.mjtWarning.mjWARN_BADQACC].number:
            return None  # MuJoCo has given up, and reset itself.
        state = built.state(data)
        if NOISE in arm.parameters:
            state += self._random.normal(0, np.sqrt(arm.value(NOISE) * self.node_layout.dt))
            built.set_state(data, state)
        return state

    def _lagged(self) -> list[Array]:
        """The mean of the acting torque over each of the tick's steps."""
        if not (lag := self.node_layout.setup.timing.lag):
            return [self.input] * self._steps
        span, gap = (
            self.node_layout.dt / self._steps / lag,
            0.0 if self._acting is None else self._acting - self.input,
        )
        self._acting, mean = self.input + gap * math.exp(-span * self._steps), -math.expm1(-span) / span
        return [self.input + gap * (mean * math.exp(-span * step)) for step in range(self._steps)]


def _steps(arm: Arm, state: Array, tick: float) -> int:
    """In a tick. MuJoCo takes damping implicitly, so a mode that is too damped to swing needs few."""
    if "stiffness" not in arm.parameters:
        return 1
    p, K = arm.constants(), arm.value("stiffness")
    D = ca.evalf(arm.posture(SX(state[: len(K)]), p).inertia(p["moments"])).full()
    swing = np.sqrt(K * (np.diag(np.linalg.pinv(D)) + 1 / arm.value("rotor_inertia")))
    creep = K / np.maximum(arm.value("spring_damping"), 1e-12)
    return min(math.ceil(tick * np.minimum(swing, creep).max() / PHASE), MOST_STEPS)


def _outside_torques(arm: Arm) -> ca.Function | None:
    """What MuJoCo has no part for: (joint, 2), on the rotors and on the links, by the time and the state."""
    t, x, p, n = SX.sym("t"), SX.sym("x", len(arm.states)), arm.constants(), len(arm.joints)
    on_links = arm.resistance(t, x, p)
    torques = -ca.horzcat(residual_torque(x[-2 * n : -n], x[-n:], p), on_links)
    return None if torques.is_zero() else ca.Function("outside", [t, x], [torques])
