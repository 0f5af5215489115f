"""The law's gains, from the believed arm and its drive.

Above a gear's resonance a motor meets only its rotor. So a geared joint gets feedback in proportion to its
rotor, and only a direct drive gets it through the links' inertia matrix.
"""

import math

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.laws.law import Design
from followsuit.laws.neural_smc.constants import blend
from followsuit.laws.neural_smc.options import NeuralSmcOptions
from followsuit.laws.neural_smc.scales import Scales, scales
from followsuit.parameters import Array, Parameters
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.joints import per_joint

GEARED = 0.1
"""A joint is geared once its rotor has this share of its links' mean inertia."""
UNDECLARED_DELAY = 0.006
"""Seconds of delay and lag for which a geared arm's gains allow, unless more are declared."""
ENCODER_NOISE = 1.4e-5
"""The least noise (rad) that is expected on an angle: that of a 17-bit encoder."""
QUICKEST_FILTER = 1200.0
"""rad/s"""
TYPICAL_ACCELERATION = 3.0
"""rad/s²"""


PASSIVITY_MARGIN = 0.75
"""λ is at most this share of the least rate of K over D. The Lyapunov argument needs less than all of it."""
BRAKING = 2.0
"""An arm that returns from a push counts on so many times the acceleration with which it joins a path."""
LARGE_ACCELERATION = 36.0
"""While κ s asks for more (rad/s²), the masses do not learn: they would only raise the gain."""
LINK_BANDWIDTH = 12.0
"""rad/s. With encoders beyond the springs, any feedback takes damping from their resonance."""
CROSSOVER = 0.34
"""A geared arm's ω, times all the delay in its loop."""


class Gains:
    """`direct` (joint,) is 1 for a joint with no rotor and 0 for a geared one. `share` is the arm's own."""

    def __init__(self, options: NeuralSmcOptions, design: Design) -> None:
        assert design.sample_time is not None
        arm, sensors, actuators = require_arm(design.plant), design.sensors, design.actuators
        self.arm, self.tick, self.sizes = arm, design.sample_time, scales(arm, options.mass_scale)
        self.rotors, links = arm.value("rotor_inertia"), self.sizes.mean_inertia + 1e-30
        self.direct = np.maximum(1 - self.rotors / (GEARED * links), 0) ** 4
        self.share = float(self.direct @ links / links.sum())
        self.delay = actuators.latency + actuators.lag if actuators else 0.0
        self.noise = ENCODER_NOISE
        if sensors:
            white = np.ravel(sensors.noise)[: arm.encoded].max()
            self.noise = max(ENCODER_NOISE, math.hypot(sensors.encoder_step / math.sqrt(12), white))
        self.rate_limit = rate_limit(options, arm)
        self.bandwidth = options.bandwidth or self._bandwidth(options, design)
        if self.bandwidth * self.tick > 0.5:
            cause = f"{self.bandwidth:g} rad/s is too fast for a tick of {self.tick:g} s."
            raise ScenarioError("controller.bandwidth", cause, f"About {0.05 / self.tick:g} suits that tick.")
        w, self.tuning = self.bandwidth, blend(self.share)
        self.pole = (1 - self.share) * max(self._geared_pole(), 2 * w) + self.tuning.pole * w
        self.coupled, bare = (
            w * self.tuning.coupled,
            self.direct * self.sizes.least_inertia * self.tuning.least,
        )
        self.K, self.M = w * (0.8 * self.rotors + 0.8 * bare), 0.2 * (self.rotors + bare)
        self.damping = np.diag(self.K + w * self.M) + self.coupled * self.sizes.inertia
        """(pose, joint, joint): all the feedback on s, inside the boundary layer."""

    def _geared_pole(self) -> float:
        """Keeps the torque's noise as low as with 17-bit encoders, and within a rate limit."""
        allowed = self.rate_limit * self.tick / (4 * 0.4 / (self.tick + 0.008) * (self.rotors + 1e-30))
        limited = (2 * allowed.min() / (self.noise * math.sqrt(self.tick))) ** (2 / 3)
        return max(100.0, min(QUICKEST_FILTER * (ENCODER_NOISE / self.noise) ** (2 / 3), limited))

    def _bandwidth(self, options: NeuralSmcOptions, design: Design) -> float:
        geared = CROSSOVER / (self.tick + max(self.delay, UNDECLARED_DELAY) + 2 / self._geared_pole())
        if design.sensors and design.sensors.side == "link":
            geared = min(geared / 2, LINK_BANDWIDTH)
        quiet = max(15.0, 50 * min(1.0, 3e-5 / self.noise) ** (1 / 3))
        direct = min(quiet, 0.05 / self.tick, 0.1 / (self.tick + self.delay))
        # A torque that can only slew arrives late, and a loop that is quicker than it swings.
        swing = (30 if options.model == "none" else 12) * (self.rotors + self.share * self.sizes.mean_inertia)
        slewing = (self.rate_limit / (swing + 1e-30)).min()
        return float(min(geared + self.share * (direct - geared), slewing))

    @property
    def velocity_noise(self) -> float:
        """Of the estimate of e' (rad/s)."""
        return self.noise * min(self.pole**1.5 * math.sqrt(self.tick) / 2, math.sqrt(2) / self.tick)

    def parameters(self) -> Parameters:
        w, tuning, sizes, viscous = self.bandwidth, self.tuning, self.sizes, self.arm.value("viscous")
        D, K = sizes.inertia + np.diag(self.rotors), self.damping
        root = np.linalg.inv(np.linalg.cholesky(K))
        slowest = 1 / np.linalg.eigvalsh(root @ D @ root.transpose(0, 2, 1)).max()
        slope = float(min(PASSIVITY_MARGIN * slowest, w * tuning.slope))
        own = (np.diagonal(K, axis1=1, axis2=2) / np.diagonal(D, axis1=1, axis2=2)).min(axis=0)
        stiffness = np.minimum(tuning.stiffness * w, tuning.swing * own)
        least = self.K + w * self.M + self.coupled * sizes.least_inertia + self.direct * viscous
        K, gravity = K + np.diag(viscous), self.arm.value("gravity")
        mobility = 1 / np.diagonal(K, axis1=1, axis2=2).mean(axis=0)
        loads, usual = (
            _loads(sizes, np.linalg.inv(K), gravity),
            _loads(sizes, np.diag(mobility)[None], gravity),
        )
        return {
            "bandwidth": w,
            "pole": self.pole,
            "slope": slope,
            "integral": slope**2 / 3,
            "linear_error": BRAKING * sizes.acceleration / slope**2,
            "small_speed": LARGE_ACCELERATION / max(self.coupled, 1e-9),
            "coupled": self.coupled,
            "K": self.K,
            "M": self.M,
            "P": w * self.rotors * np.maximum(stiffness - slope, 0) + slope * viscous,
            "learning": stiffness * least,
            "feature_learning": np.array(
                [tuning.bias, tuning.sign, tuning.speed, tuning.acceleration, tuning.node]
            ),
            "mass_learning": w * np.array([tuning.mass, tuning.payload]) * (loads > 0) / (loads + 1e-30),
            "load_weights": np.outer(mobility, 1 / (usual + 1e-30)),
            "creep": tuning.creep,
            "lead": self.tick / 2 + max(self.delay, tuning.lead),
        }


def rate_limit(options: NeuralSmcOptions, arm: Arm) -> Array:
    return per_joint(options.torque_rate_limit or np.inf, len(arm.joints), "controller.torque_rate_limit")


def _loads(sizes: Scales, inverse: Array, gravity: Array) -> Array:
    """The largest τᵀ K⁻¹ τ over the poses, for the links' torque τ, and for that of 1 kg at the tool."""
    transposed, found = sizes.jacobian.transpose(0, 2, 1), []
    for G, D in ((sizes.gravity, sizes.inertia), (transposed @ gravity, transposed @ sizes.jacobian)):
        moving = TYPICAL_ACCELERATION**2 * np.einsum("pij,pjk,pki->p", D, inverse, D)
        found.append(float((np.einsum("pi,pij,pj->p", G, inverse, G) + moving).max()))
    return np.array(found)
