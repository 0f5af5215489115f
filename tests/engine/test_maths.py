"""The elementary functions against mpmath, their special values against C's, and their bits everywhere."""

import ctypes
import functools
import itertools
import math
import subprocess

import casadi as ca
import mpmath
import numpy as np
import pytest

from followsuit.engine.batch import Batch
from followsuit.engine.c99 import Source
from followsuit.engine.llvm.target import Target
from followsuit.engine.machine import Compiled, Machine
from followsuit.engine.program import Assign, Buffer, Each, Load, Program, Store

UNARY = ["exp", "expm1", "sinh", "cosh", "tanh", "erf", "log", "log1p", "asinh", "acosh", "atanh"]
UNARY += ["sin", "cos", "tan", "asin", "acos", "atan"]
NAMES = [*UNARY, "atan2", "hypot", "power"]
SIZES = [0, 5e-324, 1e-310, 2.3e-308, 1e-200, 1e-17, 0.5, 1, 2, 2.5, 3, 709.7, 710.4, 711, 745, 746, 1e10]
SIZES += [2**53 - 1, 2**53, 1e200, 1.7e308, math.inf, math.nan]
SPECIAL = np.array(
    [*itertools.product([sign * float(size) for size in SIZES for sign in (1, -1)], repeat=2)]
).T


def every_function(x):
    return ca.vertcat(*(getattr(ca, name)(*x.nonzeros()[: 1 if name in UNARY else 2]) for name in NAMES))


@functools.cache
def batch(width):
    x = ca.SX.sym("x", 2)
    return Batch([x], [every_function(x)], Target(width))


def ours(name, points):
    return batch(4)(points)[0][NAMES.index(name)]


def arguments(name, count, seed=0):
    """Numbers of ordinary size, of every size, and near 1 and the multiples of π/2."""
    random = np.random.default_rng(seed)

    def sizes(low, high):
        return 10 ** random.uniform(low, high, (2, count)) * random.choice([-1, 1], (2, count))

    near = [1 + sizes(-16, 0), np.round(sizes(0, 6)) * (np.pi / 2) + sizes(-17, 0)]
    ordinary = [random.uniform(-size, size, (2, count)) for size in (1, 3, 40, 750)]
    x, y = np.hstack([*ordinary, *near, sizes(-18, 12), sizes(-323, 308)])
    if name == "power":  # Half of the results are spread over all sizes.
        x = abs(x)
        y[::2] = random.uniform(-745, 709, len(y[::2])) / (np.log(x[::2]) + 1e-30)
    return np.array([x, y])


def worst_error(name, points):
    """In units of the last place: of the result, or for sine and cosine of 1."""
    if name in ("sin", "cos", "tan"):
        points = points[:, abs(points[0]) < 1e12]
    expected = library(name, points)
    usable = np.isfinite(expected) & (expected != 0) & np.isfinite(points).all(axis=0) & points.all(axis=0)
    points, units = (
        points[:, usable],
        np.spacing(abs(expected[usable]) if name not in ("sin", "cos") else 1.0),
    )
    cases = zip(
        points[: 1 if name in UNARY else 2].T, *np.broadcast_arrays(ours(name, points), units), strict=True
    )
    with mpmath.workprec(100):
        return np.max([float(abs(getattr(mpmath, name)(*x) - found) / unit) for x, found, unit in cases])


@functools.cache
def _library():
    x = ca.SX.sym("x", 2)
    return ca.Function("library", [x], [every_function(x)])


def library(name, points):
    """From the C library, which CasADi calls."""
    return _library()(points).full()[NAMES.index(name)]


@pytest.mark.parametrize("name", NAMES)
def test_within_two_ulp(name):
    assert worst_error(name, np.hstack([arguments(name, 150), SPECIAL[:, :: 46 if name in UNARY else 1]])) < 2


@pytest.mark.parametrize("name", NAMES)
def test_zeros_infinities_and_nan_are_as_in_c(name):
    points = np.hstack([SPECIAL, arguments(name, 100)])
    found, expected = ours(name, points), library(name, points)
    special = ~np.isfinite(expected) | (expected == 0) | ~np.isfinite(points[0]) | (points[0] == 0)
    special |= (~np.isfinite(points[1]) | (points[1] == 0)) & (name not in UNARY)
    np.testing.assert_array_equal(found[special].astype(str), expected[special].astype(str))
    assert np.isfinite(found[~special]).all()


def test_every_width_and_the_c_give_the_same_bits(tmp_path):
    points = np.hstack([SPECIAL, arguments("power", 100), arguments("exp", 100)])
    (expected,) = batch(4)(points)
    for width in (1, 2, 8):
        np.testing.assert_array_equal(batch(width)(points)[0], expected)

    program, port = Program(), Buffer()
    lane = program.table()
    x, y = lane.field(2), lane.field(len(NAMES))
    program.entries["all"] = [
        Each({lane: [Load(x, port, 0), Assign((y, every_function(x))), Store(port, 0, y)]})
    ]
    machine = Machine(Compiled(program, Target(1)), {lane: 1})
    machine.bind(port, np.zeros(len(NAMES)))
    source = Source(machine, "all", {port: "port"})
    members = "".join(f"double {name}[{size}];" for name, size in source.members.items())
    head = [
        "#include <math.h>",
        *source.functions,
        f"struct node {{ {members} }};",
        "void all(struct node *self) {",
    ]
    (tmp_path / "all.c").write_text("\n".join([*head, *source.lines, "}"]))
    subprocess.run(
        ["cc", "-std=c99", "-O2", "-shared", "-fPIC", "-o", "all.so", "all.c", "-lm"],
        cwd=tmp_path,
        check=True,
    )
    function, memory = (
        ctypes.CDLL(str(tmp_path / "all.so")).all,
        np.zeros((points.shape[1], sum(source.members.values()))),
    )
    memory[:, :2] = points.T
    for row in memory:
        function(row.ctypes)
    np.testing.assert_array_equal(memory[:, : len(NAMES)].T, expected)
