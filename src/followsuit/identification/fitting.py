"""Identification from a whole log, tried on parts of it that the fit never saw."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from followsuit.errors import ScenarioError
from followsuit.identification import nodes, windows
from followsuit.identification.log import Log
from followsuit.identification.model import ArmModel
from followsuit.identification.outcome import Identification
from followsuit.identification.rows import ORDER, Rows, rows_of, sliding
from followsuit.identification.solution import Solution, solve
from followsuit.identification.splitting import apart, quarter, split
from followsuit.identification.sums import Sums
from followsuit.identification.terms import Terms
from followsuit.identification.windows import WindowMotion
from followsuit.parameters import Array, Progress
from followsuit.plants.arm import Arm
from followsuit.plants.residual import Residual

MOST_NUMBERS = 3e7
"""The equations' size in memory. Of a longer log, windows are taken at even steps."""
WORTHWHILE = 0.8
"""The network is kept if it cuts the product of the joints' errors to this share."""


def fit(
    arm: Arm, log: Log, *, window: float | None, network: bool, progress: Progress | None
) -> Identification:
    tell = progress or (lambda *_: None)
    with threadpool_limits(1, "blas"):
        tell("Reading the motion", 0.0)
        terms = Terms(arm)
        length, found = split(log, window, windows.default_length(log.spacing), _blur)
        found = found[
            :: 1 + int(len(found) * terms.joints * (2 * terms.size + 20 * terms.joints) / MOST_NUMBERS)
        ]
        motion = WindowMotion(found, length, ORDER)
        held, judging = quarter(motion), quarter(motion, 0)
        fitted = apart(held)
        placed = nodes.place(motion.mean[fitted, :, :2].mT.reshape(-1, 2 * terms.joints)) if network else None
        rows = rows_of(motion, terms, placed, np.random.default_rng(0))
        rows = replace(rows, usable=rows.usable & motion.smooth()[:, None])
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
        if placed and _helps(terms, placed, clean[fitted & apart(judging)], clean[fitted & judging]):
            solution = _solve(terms, placed, clean[fitted])

        predicted = {"nominal": rows.A[..., : terms.size] @ terms.nominal, "rigid": rigid.torque(rows.A)}
        return Identification(
            **vars(ArmModel.of(terms, solution)),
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


def _blur(found: list[windows.Window], length: float) -> float:
    motion = WindowMotion(found, length, ORDER)
    return motion.blur(sliding(motion).mean(axis=0) > 0.2)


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
