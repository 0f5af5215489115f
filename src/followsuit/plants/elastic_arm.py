"""An arm whose gears are springs."""

from typing import TypeVar

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.parameters import Array
from followsuit.plants.arm import Arm, labels
from followsuit.plants.drive import ROTOR_LABELS, Drive, spring
from followsuit.plants.plant import Symbols
from followsuit.plants.rigid.posture import solve_definite

Kind = TypeVar("Kind", bound=Arm)


class ElasticArm(Arm):
    """The links at the angles q and the rotors at θ, both after the gear, with a spring between them:

        D(q) q'' + C(q, q') q' + G(q) + disturbance = spring
        rotor_inertia θ'' + viscous θ' + coulomb sign(θ') + spring = τ
        spring = stiffness (θ - q) + spring_damping (θ' - q')

    The state is (q, q', θ, θ'), and the outputs are q. The sensors read the rotors, or with `link_sensors`
    the links, and call that (q, q').
    """

    link_sensors = False

    def reduced(self) -> Arm:
        return _as(Arm, self, self.measured)

    @property
    def measured(self) -> tuple[str, ...]:
        return self.states[: 2 * len(self.joints)]

    def measure(self, x: SX, p: Symbols) -> SX:
        links, rotors = ca.vertsplit(x, len(self.measured))
        return links if self.link_sensors else rotors

    def whole_state(self, measured: Array) -> Array:
        """With the links there, and the rotors as far ahead as the springs need to bear gravity."""
        n, p = len(self.joints), Packed(self.parameters, len(measured))
        q = SX.sym("q", n)
        sag = self.gravity_torque(q, self.loaded(SX(0), p.symbols)) / p.symbols["stiffness"]
        ahead = Points([q, p.vector], sag)(len(measured), measured[:, :n].T, p.values).T
        return np.hstack([measured, measured[:, :n] + ahead, measured[:, n:]])

    def dynamics(self, t: SX, x: SX, u: SX, p: Symbols) -> SX:
        q, v, theta, w = ca.vertsplit(x, len(self.joints))
        p, posture, passed = self.loaded(t, p), self.posture(q, p), spring(theta - q, w - v, p)
        net = passed - posture.torques(p["moments"], p["gravity"], v, SX.zeros(q.shape))
        net -= self.resistance(t, x, p)
        links = solve_definite(posture.inertia(p["moments"]), net)
        return ca.vertcat(v, links, w, (u - passed - self.losses(theta, w, p)) / p["rotor_inertia"])


def driven(arm: Arm, drive: Drive) -> Arm:
    """The arm with this drive, which is elastic if that has springs."""
    rigid = arm.with_drive(drive)
    rotors = labels(len(arm.joints), *ROTOR_LABELS)
    return _as(ElasticArm, rigid, rigid.measured + rotors) if "stiffness" in rigid.parameters else rigid


def _as(kind: type[Kind], arm: Arm, states: tuple[str, ...]) -> Kind:
    made = object.__new__(kind)
    vars(made).update(vars(arm), states=states)
    return made
