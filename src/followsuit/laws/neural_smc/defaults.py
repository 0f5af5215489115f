"""The numbers that the law runs on, from its options, the arm and the network."""

import math

import numpy as np

from followsuit.laws.law import Design
from followsuit.laws.neural_smc.gains import TYPICAL_ACCELERATION, Gains
from followsuit.laws.neural_smc.options import NeuralSmcOptions
from followsuit.network.reach import hops
from followsuit.parameters import Array, Parameters
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.joints import per_joint

NO_LIMIT = 1e9
CATCH_UP_SPEED = 3.0
"""rad/s, on top of the path's own speed."""
END_STOP_BRAKING = 50.0
"""rad/s², before a joint limit, for an arm that has no acceleration limit."""
CARRYING_TIMEOUT = 0.2
"""Seconds. Arms that hold one object cannot wait as long for each other as free ones can."""
MAX_FORCE = 60.0
"""N"""
RATE_MARGIN = 0.999
"""A robot may refuse a torque that changes at just its limit."""


def numbers(options: NeuralSmcOptions, design: Design) -> Parameters:
    gains = Gains(options, design)
    arm, sizes = gains.arm, gains.sizes
    limits, (middle, half) = arm.limits, arm.limits.travel
    bounds = {
        "lower": limits.lower,
        "upper": limits.upper,
        "velocity_limit": limits.velocity,
        "acceleration_limit": limits.acceleration,
        "torque_limit": arm.torque_limit,
        "torque_rate_limit": RATE_MARGIN * gains.rate_limit,
        "max_speed": 1.25 * limits.velocity + 0.3 + 6 * gains.velocity_noise,
        "max_shake": max_shake(options, gains),
    }
    sprung = "stiffness" in arm.parameters and not (design.sensors and design.sensors.side == "link")
    return {
        **{name: np.clip(bound, -NO_LIMIT, NO_LIMIT) for name, bound in bounds.items()},
        **options.model_dump(
            include={"mass_scale", "switching_gain", "playout", "horizon", "coupling", "max_saturation"}
        ),
        **gains.parameters(),
        "tick": gains.tick,
        "compliance": 1 / arm.value("stiffness") if sprung else 0 * middle,
        "catch_up_acceleration": np.minimum(sizes.acceleration, limits.acceleration / 2),
        "catch_up_speed": np.minimum(CATCH_UP_SPEED, limits.velocity),
        "end_stop_braking": np.where(np.isfinite(limits.acceleration), limits.acceleration, END_STOP_BRAKING),
        "middle": middle,
        "half_travel": half,
        "reach": sizes.reach,
        "timeout": timeout(options, design),
        "max_error": max_error(options, arm),
        "max_force": max_force(options, gains),
    }


def timeout(options: NeuralSmcOptions, design: Design) -> float:
    """Half a second, or longer if lost messages or a switching graph can cause such a silence."""
    if options.timeout is not None:
        return options.timeout
    period, loss, jitter = design.sample_time or 0.0, 0.0, 0.0
    if links := design.links:
        period, loss, jitter = (
            links.longest_period(period),
            links.worst_loss,
            links.longest_delay - links.delay,
        )
    # So many losses in a row happen once in 10¹² messages.
    losses = math.log(1e-12) / math.log(loss) if 0 < loss < 1 else 0
    broken = any((hops(phase.graph) < 0).any() for phase in design.phases)
    least = CARRYING_TIMEOUT if require_arm(design.plant).holding else 0.5
    return max(least, (losses + 3) * period + jitter) + broken * sum(
        phase.duration for phase in design.phases
    )


def max_error(options: NeuralSmcOptions, arm: Arm) -> Array:
    """Half a radian, or up to one where neighbours wait for an arm, but at most a quarter of the travel."""
    if options.max_error is not None:
        return per_joint(options.max_error, len(arm.joints), "controller.max_error")
    return np.minimum(0.5 / max(1 - options.coupling, 0.5), (arm.limits.upper - arm.limits.lower) / 4)


def max_force(options: NeuralSmcOptions, gains: Gains) -> float:
    """60 N, or more for an arm so heavy that this would be lost in its model's errors. Zero is no limit.

    An arm with neither a file nor a drive is a set of equations, whose disturbances stand for no contact.
    """
    sizes = gains.sizes
    if not sizes.reach or not (options.max_force or gains.arm.urdf or gains.arm.has_drive):
        return 0.0
    weight = np.sqrt(np.mean(sizes.gravity**2, axis=0)).max() / sizes.reach
    return options.max_force or max(MAX_FORCE, float(weight))


def max_shake(options: NeuralSmcOptions, gains: Gains) -> Array:
    """(joint,), in N m RMS. The sensors' own noise does not count."""
    sizes, limit = gains.sizes, gains.arm.torque_limit
    usual = np.abs(sizes.gravity).max() + TYPICAL_ACCELERATION * (sizes.mean_inertia + gains.rotors).max()
    noise = gains.velocity_noise * np.linalg.norm(gains.damping, axis=2).max(axis=0)
    return np.maximum(options.max_shake * np.where(np.isfinite(limit), limit, 3 * usual), 4 * noise)
