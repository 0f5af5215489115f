"""`neural-smc` with default settings, as nodes, on arms in MuJoCo whose springs and delays nobody declared.

python benchmarks/real_drives.py                # accuracy, beside a PD law; then contact
python benchmarks/real_drives.py random [500]   # seeded random drives
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import mujoco
import numpy as np
from cases import row
from mujoco_trials import DRIVES, POSES, Table, Trial, descent, grasp, run
from robots import robot_arm

from followsuit.laws.supervision import Status

SHAKE, TRACKING = 0.02, 1e-2
"""The torque above 8 Hz that is shaking, over its limit, and the RMS error (rad) that is still tracking."""


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def pd_law(trial):
    """The gains of Franka's joint impedance example, with the rigid model's torque and a 100 Hz filter."""
    plant, n = trial.plant(), len(POSES[trial.arm])
    model, data, links = plant.model, plant.data, plant.links
    stiffness, damping = np.array([[600, 600, 600, 600, 250, 150, 50], [50, 50, 50, 20, 20, 20, 10]])[:, :n]
    last, speed, torque = plant.angles().copy(), np.zeros(n), np.zeros(model.nv)

    def law(t, q):
        speed[:] += -np.expm1(-2 * np.pi * 100 * trial.tick) * ((q - last) / trial.tick - speed) * (t > 0)
        last[:], cosine, velocity = q, 0.3 * np.cos(np.pi * t), 0.3 * np.pi * np.sin(np.pi * t)
        data.qpos[links], data.qvel[links] = q, velocity
        mujoco.mj_forward(model, data)
        data.qacc[links] = np.pi**2 * cosine
        mujoco.mj_rne(model, data, 1, torque)
        return torque[links] + stiffness * (POSES[trial.arm] - cosine - q) + damping * (velocity - speed)

    return law


def accuracy():
    header("Arm", "Exact", "Drive x0.7, masses x1.2", "Drive x1.3, masses x0.8", "PD")
    for arm in DRIVES:
        runs = [run(Trial(arm, *wrong), 9.0) for wrong in ((1, 1), (0.7, 1.2), (1.3, 0.8))]
        runs.append(run(Trial(arm), 3.0, law=pd_law(Trial(arm))))
        stopped = [" (stopped)" * int(each.codes.max() > Status.TRACKING) for each in runs]
        row(f"`{arm}`", *(f"{r.rms_error:.1e}, {r.shake:.1%}{s}" for r, s in zip(runs, stopped, strict=True)))


def contact():
    header(
        "Arm",
        "Meets the table at (m/s)",
        "Peak (N)",
        "After 1 s (N)",
        "Both stop",
        "Faults on 2 kg",
        "Faults at masses x0.5, x1.5",
    )
    for arm in DRIVES:
        table = Table(depth=0.1)
        codes = run(Trial(arm, path=descent(arm), arms=2), 4.5, table).codes[-1]
        met = np.flatnonzero(table.forces)[0]
        lifted = run(Trial(arm), 4.0, grasp(2.0, 2.5)).codes.max() > Status.TRACKING
        wrong = sum(run(Trial(arm, masses=m), 3.0).codes.max() > Status.TRACKING for m in (0.5, 1.5))
        forces = (
            f"{-table.speeds[met]:.2f}",
            f"{max(table.forces):.0f}",
            f"{max(table.forces[met + 1000 :]):.0f}",
        )
        row(
            f"`{arm}`",
            *forces,
            "yes" if codes.min() > Status.TRACKING else "no",
            str(int(lifted)),
            str(wrong),
        )


def random_trial(seed):
    rng = np.random.default_rng(seed)
    delay, share = rng.uniform(0, 0.006), rng.uniform()
    return Trial(
        str(rng.choice(list(DRIVES))),
        rotors=2 ** rng.uniform(-1, 1),
        stiffness=np.exp(rng.uniform(np.log(3e3), np.log(5e4))),
        delay=share * delay,
        lag=(1 - share) * delay,
        tick=1 / int(rng.choice([125, 250, 500, 1000])),
        side=str(rng.choice(["motor", "link"])),
    )


def outcome(trial):
    """A stop is late if the torque, as an RMS over 0.1 s, had by then been shaking for over 0.5 s."""
    found, window = run(trial, 5.0), round(0.1 / trial.tick)
    if (np.abs(found.speeds) > robot_arm(trial.arm).limits.velocity).any():
        return "Ran away"
    squares = np.cumsum(found.quick_torque() ** 2, axis=0)
    shaking = ((squares[window:] - squares[:-window]) > window * SHAKE**2).any(axis=1)
    if found.codes.max() <= Status.TRACKING:
        return "Tracked" if found.rms_error < TRACKING and found.shake < SHAKE else "Neither"
    if shaking[-3 * window : -window].any():
        return "Shook after its stop"
    stop = np.argmax(found.codes[:, 0] > Status.TRACKING) - window // 2
    calm = np.flatnonzero(~shaking[: max(stop, 0)])
    return "Stopped in time" if (stop - calm.max(initial=0)) * trial.tick <= 0.5 else "Stopped late"


def random(count):
    kinds = "Tracked", "Stopped in time", "Stopped late", "Shook after its stop", "Neither", "Ran away"
    tallies = {}
    for trial in map(random_trial, range(count)):
        group = trial.side, "500 to 1,000" if trial.tick <= 0.002 else "125 to 250"
        tallies.setdefault(group, Counter())[outcome(trial)] += 1
    header("Encoders", "Hz", *kinds)
    for group, tally in sorted(tallies.items(), reverse=True):
        row(*group, *(str(tally[kind]) for kind in kinds))


if __name__ == "__main__":
    if sys.argv[1:2] == ["random"]:
        random(int(sys.argv[2]) if sys.argv[2:] else 500)
    else:
        accuracy()
        contact()
