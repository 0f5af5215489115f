"""A NumPy function is traced to just what it computes, or is refused."""

import itertools
import math
import random
from collections import deque
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace

import casadi as ca
import numpy as np
import pandas as pd
import pytest
from scipy import special

from followsuit import ScenarioError
from followsuit.engine.numpy_tracing.capture import Capture
from followsuit.engine.numpy_tracing.tracing import trace

XP, FP = [-2.0, -0.5, 0.0, 1.0, 2.5], [1.0, -1.0, 0.5, 0.5, 3.0]
FRAME = pd.DataFrame({"speed": XP, "force": FP})
CALLS, LOG, GAIN = 0, [], 1.0


def traced(function):
    t, x = ca.SX.sym("t"), ca.SX.sym("x", 2)
    return ca.Function("f", [t, x], [trace(function, [t, ca.vertsplit(x)], "plant")])


def guarded_table(t, x):
    try:
        return np.interp(x[0], XP, FP)
    except Exception:
        return 0.0


def counted(t, x):
    global CALLS
    CALLS += 1
    LOG.append(t)
    return x if t > 1 else -x


def cached(t, x, memory={}):  # noqa: B006
    if "matrix" not in memory:
        memory["matrix"] = np.linalg.inv([[1.0, 2], [3, 4]])
    return memory["matrix"] @ x * cache(math.exp)(1.0)


def seeded_within(t, x):
    return x * np.random.default_rng(0).normal(size=2)


RIGHT = {
    "interp": lambda t, x: [np.interp(x[0], XP, FP), np.interp(t, XP, FP, left=7, right=x[1])],
    "interp of arrays": lambda t, x: np.interp(x, XP, FP) + np.interp([x[1], t], XP, FP),
    "interp of a data frame": lambda t, x: np.interp(x, FRAME.speed, FRAME["force"]) + np.interp(t, [0], [2]),
    "interp of traced values": lambda t, x: np.interp(t, [0, 1 + x[0] ** 2], [x[1], 2]),
    "interp with a jump": lambda t, x: np.interp(x, [0, 1, 1, 2], [0, 1, 5, 4]),
    "interp with a period": lambda t, x: np.interp(x, [1.7, -0.3, 0.4], [1, 2, 4], period=1.5),
    "interp in try": guarded_table,
    "where=": lambda t, x: np.divide(t, x, out=np.zeros_like(x), where=x > 1),
    "where= into floats": lambda t, x: np.divide(1, x, out=np.full(2, 3.0), where=[True, False]),
    "NumPy's truths add as or": lambda t, x: [(x[0] > 1) + (x[0] > 2), *((x > 1) + (x > 2))],
    "Python's truths count": lambda t, x: [(t > 1) + (2 * t > 4), (t > 1) + (math.sin(x[0]) > 0)],
    "mixed truths": lambda t, x: [(t > 1) + (x[0] > 0), (np.sin(t) > 0) + (t > 1), (x[0] > 1) + True],
    "sums count": lambda t, x: [np.sum(x > 0), (x > 0).sum(), sum(x > 0), np.sum([x[0] > 0, x[1] > 0])],
    "means count": lambda t, x: [np.mean(x > 0), *np.cumsum(x > 0)],
    "truths as numbers": lambda t, x: (
        1.0 * (x > 1) + (x > 2) + (x > 0).astype(int) + (x[0] > 0).astype(float)
    ),
    "truths in a float array": lambda t, x: np.array([x[0] > 0, x[1] > 0], dtype=float) + (x > 1),
    "dtype of a ufunc": lambda t, x: np.add(x > 1, x > 2, dtype=float) + np.zeros_like(x, dtype=float),
    "logic on numbers": lambda t, x: [*np.logical_and(x, np.maximum(t, 0)), np.logical_not(np.maximum(t, 0))],
    "powers": lambda t, x: np.array([2.0, 3.0]) ** x[0] + x**2,
    "counted": counted,
    "cached": cached,
    "seeded within": seeded_within,
}


@pytest.mark.parametrize("function", RIGHT.values(), ids=RIGHT)
def test_the_trace_is_the_function_everywhere(function):
    found = traced(function)
    for t, *x in np.random.default_rng(0).uniform(-3, 3, (100, 3)).tolist():
        plain = np.array(function(t, np.array(x)), dtype=float).ravel()
        np.testing.assert_allclose(found(t, x).full().ravel(), plain, atol=1e-12)


LATCH, NOISE, TICKS = {"on": False}, np.random.default_rng(0), itertools.count()


def latch_in_a_dict(t, x):
    if x[0] > 1:
        LATCH["on"] = True
    return x * LATCH["on"]


def latch_in_a_global(t, x):
    global GAIN
    if not x[0] < 5:
        GAIN = 0.0
    return math.sin(t) * x * GAIN


def hysteresis():
    heating = False

    def thermostat(t, x):
        nonlocal heating
        heating = x[0] < 18 or (heating and x[0] < 22)
        return x if heating else -x

    return thermostat


@dataclass(slots=True)
class Peak:
    most: float = 0.0

    def __call__(self, t, x):
        self.most = np.maximum(self.most, x[0])
        return x - self.most


def delayed(past, t, x):
    past.append(x[0])
    return past[0] * x


def whole_buffer(t, x):
    rate = np.zeros(2, dtype=int)
    rate[0] = x[0]
    return rate


def caught(operation):
    def function(t, x):
        try:
            return operation(x[0]) if t > 2 else 0.0
        except Exception:
            return 0.0

    return function


REFUSED = {
    "dict": (latch_in_a_dict, "keeps state between calls, in LATCH"),
    "global": (latch_in_a_global, "in GAIN"),
    "closure": (hysteresis(), "in heating"),
    "attribute": (Peak(), "in most"),
    "queue": (partial(delayed, deque([0.0], maxlen=2)), "in a deque"),
    "iterator": (lambda t, x: x * next(TICKS), "called again"),
    "late noise": (lambda t, x: x + (np.random.randn() if t > 1 else 0), "random numbers"),  # noqa: NPY002
    "rare noise": (lambda t, x: x * (NOISE.random() < 1e-9), "random numbers"),
    "Python's noise": (lambda t, x: x * (random.random() < 1e-9), "random numbers"),
    "fresh noise": (lambda t, x: x + np.random.default_rng().normal(), "called again"),
    "dtype=int": (lambda t, x: np.array([x[0], t], dtype=int), "plain number on line"),
    "astype(int)": (lambda t, x: x.astype(int), "plain number"),
    "zeros of int": (whole_buffer, "plain number"),
    "where= alone": (lambda t, x: np.divide(1, x, where=x > 0), "needs `out=`"),
    "caught float": (caught(float), "plain number on line"),
    "caught SciPy": (caught(special.gamma), "gamma"),
    "falling table": (lambda t, x: np.interp(t, [1, 0], [0, 1]), "rising order"),
}


@pytest.mark.parametrize(("function", "message"), REFUSED.values(), ids=REFUSED)
def test_what_a_trace_cannot_hold_is_refused(function, message):
    with pytest.raises(ScenarioError, match=message):
        traced(function)
    assert LATCH == {"on": False} and GAIN == 1


def test_a_capture_puts_values_back_for_a_while():
    class Settings:
        scale = 2.0

    table, array, space, factor = {"rows": [1.0]}, np.ones(2), SimpleNamespace(shift=1.0), 3.0

    def helper():
        return sum(table["rows"]) + array[0] + space.shift

    def function():
        return factor * Settings.scale * helper()

    capture = Capture(function)
    assert not capture.changes()
    table["rows"].append(1.0)
    array[0], space.shift, Settings.scale, factor = 2.0, 2.0, 4.0, 6.0
    assert capture.changes() == ["a list", "array", "factor", "scale", "shift"]
    with capture.as_captured():
        assert function() == 18
    assert function() == 144
