"""The numbers that the law runs on, from its options, the arm and the network."""

import math

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.laws.law import Design
from followsuit.laws.neural_smc.options import NeuralSmcOptions
from followsuit.laws.neural_smc.scales import scales
from followsuit.network.reach import hops
from followsuit.parameters import Array, Parameters
from followsuit.plants.arm import Arm, require_arm
from followsuit.plants.joints import per_joint

NO_LIMIT = 1e9
CATCH_UP_SPEED = 3.0
"""rad/s, on top of the path's own speed."""
END_STOP_BRAKING = 50.0
"""rad/s², before a joint limit, for an arm that has no acceleration limit."""
QUIET_NOISE = 3e-5
"""The noise on an angle (rad) up to which the full bandwidth is used."""


def numbers(options: NeuralSmcOptions, design: Design) -> Parameters:
    arm = require_arm(design.plant)
    limits, sizes = arm.limits, scales(arm, options.mass_scale)
    (middle, half), w = limits.travel, bandwidth(options, design)
    bounds = {
        "lower": limits.lower,
        "upper": limits.upper,
        "velocity_limit": limits.velocity,
        "acceleration_limit": limits.acceleration,
        "torque_rate_limit": rate_limit(options, arm),
    }
    return {
        **{name: np.clip(bound, -NO_LIMIT, NO_LIMIT) for name, bound in bounds.items()},
        **options.model_dump(include={"mass_scale", "switching_gain", "playout", "horizon", "coupling"}),
        "bandwidth": w,
        "decay": math.exp(-2.5 * w * (design.sample_time or 0.0)),  # A pole at 2.5ω, over one tick.
        "least_inertia": sizes.least_inertia,
        "mean_inertia": sizes.mean_inertia,
        "catch_up_acceleration": np.minimum(sizes.acceleration, limits.acceleration / 2),
        "catch_up_speed": np.minimum(CATCH_UP_SPEED, limits.velocity),
        "end_stop_braking": np.where(np.isfinite(limits.acceleration), limits.acceleration, END_STOP_BRAKING),
        "middle": middle,
        "half_travel": half,
        "timeout": timeout(options, design),
        "max_error": max_error(options, arm),
    }


def rate_limit(options: NeuralSmcOptions, arm: Arm) -> Array:
    return per_joint(options.torque_rate_limit or np.inf, len(arm.joints), "controller.torque_rate_limit")


def bandwidth(options: NeuralSmcOptions, design: Design) -> float:
    """50 rad/s, or less where the tick, the actuators or the sensors' noise call for it."""
    assert design.sample_time is not None
    tick, latency = design.sample_time, design.actuators.latency if design.actuators else 0.0
    if options.bandwidth is not None:
        if options.bandwidth * tick > 0.5:
            cause = f"{options.bandwidth:g} rad/s is too fast for a tick of {tick:g} s."
            raise ScenarioError("controller.bandwidth", cause, f"About {0.05 / tick:g} suits that tick.")
        return options.bandwidth
    noise = QUIET_NOISE
    if sensors := design.sensors:
        rounding = sensors.encoder_step / math.sqrt(12)
        noise = max(noise, math.hypot(rounding, np.ravel(sensors.noise)[: design.plant.encoded].max()))
    found = min(max(15.0, 50 * (QUIET_NOISE / noise) ** (1 / 3)), 0.05 / tick, 0.1 / (tick + latency))
    if options.torque_rate_limit:
        # A torque that can only slew arrives late, and a loop that is quicker than it swings.
        arm, swing = require_arm(design.plant), 30 if options.model == "none" else 12
        slewing = rate_limit(options, arm) / (swing * scales(arm, options.mass_scale).mean_inertia)
        found = min(found, float(slewing.min()))
    return found


def timeout(options: NeuralSmcOptions, design: Design) -> float:
    """Half a second, or longer if lost messages or a switching graph can cause such a silence."""
    if options.timeout is not None:
        return options.timeout
    period, loss = design.sample_time or 0.0, 0.0
    if design.links:
        period, loss = max(period, 1 / (design.links.rate or math.inf)), design.links.loss
    # So many losses in a row happen once in 10¹² messages.
    losses = math.log(1e-12) / math.log(loss) if 0 < loss < 1 else 0
    broken = any((hops(phase.graph) < 0).any() for phase in design.phases)
    return max(0.5, (losses + 3) * period) + broken * sum(phase.duration for phase in design.phases)


def max_error(options: NeuralSmcOptions, arm: Arm) -> Array:
    """Half a radian, or up to one where neighbours wait for an arm, but at most a quarter of the travel."""
    if options.max_error is not None:
        return per_joint(options.max_error, len(arm.joints), "controller.max_error")
    return np.minimum(0.5 / max(1 - options.coupling, 0.5), (arm.limits.upper - arm.limits.lower) / 4)
