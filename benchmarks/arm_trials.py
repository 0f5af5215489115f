"""Seeded random trials of `neural-smc`, with default settings and 17-bit encoders, on arms from URDF.

Each joint follows a sinusoid of its own: up to 1 rad, 4 rad/s, 6 rad/s² and 90% of its speed limit.
Paths that need over 90% of a torque limit are drawn again. An arm starts anywhere in its travel from
which it can reach the path in 2.5 s. With a model, the masses are wrong by up to 50%.

    python benchmarks/arm_trials.py [ARM ...]   # the two-link arm's cases, then URDFs in example-robot-data
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import numpy as np
from robots import MOVING, random_trials, standard_error

import followsuit as fs

TRIALS, FAILURE = 200, 3e-2
MASS_SCALES = (0.5, 0.75, 1.0, 1.25, 1.5)


def two_link():
    graph, law = {"kind": "ring", "agents": 5, "pinned": [3]}, {"kind": "neural-smc"}
    ring, field = fs.load("published-arms").replace(graph=graph, controller=law), fs.load("arms-in-the-field")
    chain = ring.replace(
        graph={"kind": "chain", "agents": 100, "pinned": [1]},
        agents={},
        links={"rate": 100.0, "delay": 0.01, "loss": 0.2},
        sensors={"encoder_bits": 17},
    ).set({"simulation.duration": 18.0})
    variants = ("network", False), ("model", "none"), ("switching", "sign"), ("switching", "super-twisting")
    cases = [("Ring", ring, *each) for each in (("model", "nominal"), *variants)]
    cases += [("`arms-in-the-field`", field, "mass_scale", scale) for scale in (0.5, 1.5)]
    cases += [("Chain of 100", chain, "playout", playout) for playout in (2.5, 0.0)]
    print("| Case | RMS error | Variation |\n|---|---|---|")
    for name, scenario, key, value in cases:
        found = fs.simulate(scenario.set({f"controller.{key}": value}), threads=1).metrics
        print(f"| {name}, `{key}` {value} | {found['rms_error']:.1e} | {found['input_variation']:,.0f} |")
    print()


def main(names):
    print("| Arm | Model | Paper's sinusoid | Median trial | Worst trial | Above 3e-2 or stopped |")
    print("|---|---|---|---|---|---|")
    for name in names:
        wrong = [{"mass_scale": scale} for scale in MASS_SCALES]
        for label, variants in (("Masses x0.5 to x1.5", wrong), ("None", [{"model": "none"}])):
            runs = [
                random_trials(name, TRIALS // len(variants), seed, **own) for seed, own in enumerate(variants)
            ]
            errors, stopped = np.concatenate(runs, axis=1)
            standard = max(standard_error(name, **own) for own in variants)
            failed = np.count_nonzero((errors > FAILURE) | (stopped > 0))
            figures = " | ".join(f"{value:.1e}" for value in (standard, np.median(errors), errors.max()))
            print(f"| {name} | {label} | {figures} | {failed} of {len(errors)} |", flush=True)


if __name__ == "__main__":
    two_link()
    main(sys.argv[1:] or MOVING)
