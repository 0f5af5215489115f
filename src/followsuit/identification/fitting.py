"""Identification from a whole log, tried on parts of it that the fit never saw."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from followsuit.errors import ScenarioError
from followsuit.identification import nodes, windows
from followsuit.identification.estimator import check_seconds
from followsuit.identification.log import Log
from followsuit.identification.model import Model
from followsuit.identification.outcome import Identification
from followsuit.identification.solution import Solution, solve
from followsuit.identification.sums import Sums
from followsuit.identification.terms import Terms
from followsuit.identification.windows import Motion, Rows
from followsuit.parameters import Array, Progress
from followsuit.plants.arm import Arm
from followsuit.plants.residual import Residual

BLOCKS = 12
"""The log is cut into so many. Of each four, the third is held out, and the first judges the network."""
FEWEST_WINDOWS = 3 * BLOCKS
MOST_NUMBERS = 3e7
"""The equations' size in memory. Of a longer log, windows are taken at even steps."""
CLEAN = 0.02
"""The window grows until noise is at most this share of the accelerations."""
WORTHWHILE = 0.8
"""The network is kept if it cuts the product of the joints' errors to this share."""


def fit(
    arm: Arm, log: Log, *, window: float | None, network: bool, progress: Progress | None
) -> Identification:
    tell = progress or (lambda *_: None)
    with threadpool_limits(1, "blas"):
        tell("Reading the motion", 0.0)
        terms = Terms(arm)
        length, found = _windows(log, check_seconds("window", window))
        found = found[
            :: 1 + int(len(found) * terms.joints * (2 * terms.size + 20 * terms.joints) / MOST_NUMBERS)
        ]
        motion = Motion(found, length)
        block = np.arange(len(found)) * BLOCKS // len(found) % 4
        held, judging = block == 2, block == 0
        fitted = _apart(held)
        placed = nodes.place(motion.mean[fitted, :, :2].mT.reshape(-1, 2 * terms.joints)) if network else None
        rows = _without_glitches(motion.rows(terms, placed, np.random.default_rng(0)))
        if not (rows.usable[fitted].any() and rows.usable[held].any()):
            cause = f"In {log.name} the arm is mostly at rest, or turns back within every {length:.3g} s."
            raise ScenarioError("log", cause, "Record each joint moving both ways, at several speeds.")

        tell("Fitting inertia and friction", 0.4)
        rigid = solution = _solve(terms, None, rows[fitted])
        outliers = np.zeros_like(rows.usable)
        outliers[fitted] = _outliers(rows[fitted], rigid)
        clean = replace(rows, usable=rows.usable & ~outliers)
        if outliers.any():
            rigid = solution = _solve(terms, None, clean[fitted])
        tell("Fitting the network", 0.6)
        if placed and _helps(terms, placed, clean[fitted & _apart(judging)], clean[fitted & judging]):
            solution = _solve(terms, placed, clean[fitted])

        predicted = {"nominal": rows.A[..., : terms.size] @ terms.nominal, "rigid": rigid.torque(rows.A)}
        return Identification(
            **vars(Model.of(terms, solution)),
            log=log,
            window=length,
            time=rows.time,
            motion=rows.motion.T,
            measured=rows.torque.T,
            predicted={
                name: part.T for name, part in (predicted | {"identified": solution.torque(rows.A)}).items()
            },
            fitted=(clean.usable & fitted[:, None]).T,
            held_out=(rows.usable & held[:, None]).T,
            outliers=int(outliers.sum()),
        )


def _windows(log: Log, length: float | None) -> tuple[float, list[windows.Window]]:
    signals, spacing = (log.time, log.angles.T, log.torques.T), float(np.median(np.diff(log.time)))
    chosen = length or windows.default_length(spacing)
    found = windows.cut(chosen, *signals)
    # Samples that come in bursts need a longer window than their spacing suggests.
    for tried in () if length or len(found) * chosen > log.time[-1] else chosen * 1.5 ** np.arange(1, 5):
        if len(longer := windows.cut(tried, *signals)) * tried > 1.5 * len(found) * chosen:
            chosen, found = float(tried), longer
    if len(found) < FEWEST_WINDOWS:
        cause = (
            f"Of {FEWEST_WINDOWS} windows of {chosen:.3g} s that a fit needs, {log.name} fills {len(found)}."
        )
        if chosen < (windows.DEGREE + 3) * spacing:
            raise ScenarioError("window", cause, f"Make it {windows.default_length(spacing):.3g} s or more.")
        raise ScenarioError(
            "log", cause, f"Record {chosen * (FEWEST_WINDOWS + 2) / 2:.3g} s or more, without gaps."
        )
    blur = _blur(found, chosen)
    while (
        length is None
        and blur > CLEAN
        and len(longer := windows.cut(1.5 * chosen, *signals)) > FEWEST_WINDOWS
    ):
        if (less := _blur(longer, 1.5 * chosen)) > 0.7 * blur:
            break
        chosen, found, blur = 1.5 * chosen, longer, less
    return chosen, found


def _blur(found: list[windows.Window], length: float) -> float:
    """The noise in the accelerations as a share of them, for the median joint of those that move."""
    motion = Motion(found, length)
    moving = motion.usable.mean(axis=0) > 0.2
    if not moving.any():
        return 1.0
    noise, size = np.median(motion.doubt, axis=0), np.sqrt(np.mean(motion.mean[..., 2] ** 2, axis=0))
    return float(np.median(noise[moving] / np.maximum(size[moving], 1e-9)))


def _apart(chosen: np.ndarray) -> np.ndarray:
    """The windows that share no sample with the chosen ones."""
    return np.convolve(chosen, np.ones(3), "same") == 0


def _without_glitches(rows: Rows) -> Rows:
    """A jump in one angle spoils the equations of every joint."""
    typical = 1.5 * np.quantile(np.abs(rows.motion[..., 2]), 0.75, axis=0)
    glitch = rows.doubt > np.maximum(10 * np.quantile(rows.doubt, 0.75, axis=0), 0.05 * typical.max())
    return replace(rows, usable=rows.usable & ~glitch.any(axis=1, keepdims=True))


def _solve(terms: Terms, network: Residual | None, rows: Rows) -> Solution:
    sums = Sums(terms, network)
    sums.add(rows)
    return solve(sums)


def _outliers(rows: Rows, solution: Solution) -> np.ndarray:
    """Equations that miss by far more than most do, as in a collision."""
    miss = np.ma.array(np.abs(rows.torque - solution.torque(rows.A)), mask=~rows.usable)
    size = np.ma.array(np.abs(rows.torque), mask=~rows.usable).mean(axis=0)
    return (miss > np.maximum(10 * np.ma.median(miss, axis=0), 0.02 * size)).filled(False)


def _helps(terms: Terms, network: Residual, fitted: Rows, judging: Rows) -> bool:
    def error(misses: Array) -> Array:
        return np.linalg.norm(misses * judging.usable, axis=0)

    floor = 5e-3 * error(judging.torque) + 1e-12
    without, with_it = (
        error(judging.torque - _solve(terms, tried, fitted).torque(judging.A)) + floor
        for tried in (None, network)
    )
    return bool(np.prod(with_it / without) < WORTHWHILE)
