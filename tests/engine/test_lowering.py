"""Machine code against CasADi's own evaluation, at every width."""

import casadi as ca
import numpy as np
import pytest

from followsuit.engine.batch import Batch
from followsuit.engine.llvm.target import Target

TARGETS = [Target(width) for width in (1, 2, 4, 8)]
SMOOTH = [ca.sin, ca.cos, ca.tanh, ca.atan, ca.asinh, ca.erf, lambda a: -a, lambda a: 2 * a, lambda a: a * a]
UNARY = [*SMOOTH, ca.tan, ca.asin, ca.acos, ca.sinh, ca.cosh, ca.acosh, ca.atanh, ca.exp, ca.expm1, ca.log]
UNARY += [
    ca.log1p,
    ca.sqrt,
    ca.fabs,
    ca.floor,
    ca.ceil,
    ca.sign,
    ca.logic_not,
    lambda a: 1 / a,
    lambda a: a**1.5,
]
CONTINUOUS = [ca.plus, ca.minus, ca.times, ca.fmin, ca.fmax, ca.hypot]
BINARY = [
    *CONTINUOUS,
    ca.rdivide,
    ca.power,
    ca.atan2,
    ca.fmod,
    ca.remainder,
    ca.copysign,
    ca.lt,
    ca.le,
    ca.eq,
]
BINARY += [ca.ne, ca.logic_and, ca.logic_or, lambda a, b: ca.if_else(a > b, ca.log(a - b), b)]


def agree(x, outputs, points, target):
    function = ca.Function("f", [x], [ca.vertcat(*outputs)])
    (found,) = Batch([x], [ca.vertcat(*outputs)], target)(points)
    np.testing.assert_allclose(found, function(points).full(), rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_every_operation(target):
    x = ca.SX.sym("x", 2)
    points = np.hstack([np.random.default_rng(0).normal(0, 2, (2, 98)), [[0, 1, 0, 2, 1e7], [0, 1, 3, 0, 3]]])
    agree(x, [f(x[0]) for f in UNARY] + [f(x[0], x[1]) for f in BINARY], points, target)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_random_expressions(target):
    random, x = np.random.default_rng(target.width), ca.SX.sym("x", 3)
    nodes = [*x.nonzeros(), ca.SX(0.3)]
    for _ in range(100):
        a, b = (nodes[k] for k in random.integers(len(nodes), size=2))
        nodes.append(random.choice(SMOOTH)(random.choice(CONTINUOUS)(a, b)))
    agree(x, nodes, random.uniform(-1, 1, (3, 37)), target)


def test_clipping_does_not_hide_nan():
    x = ca.SX.sym("x")
    (found,) = Batch([x], [ca.vertcat(ca.fmin(ca.fmax(x, -1), 1), ca.sign(x))])([np.nan, 3])
    np.testing.assert_array_equal(found, [[np.nan, 1], [np.nan, 1]])
