import casadi as ca
import numpy as np
import pytest
from casadi import SX

from followsuit.engine.points import CHUNK, Points


@pytest.mark.parametrize("count", [0, 1, CHUNK, 2 * CHUNK + 3])
def test_points_match_numpy(count):
    x, shared, empty = SX.sym("x", 2), SX.sym("shared"), SX.sym("empty", 0)
    points = Points([x, shared, empty], ca.vertcat(shared * ca.sin(x[0]), SX(1, 1), x[0] - x[1]))
    a, b = given = np.random.default_rng(0).normal(size=(2, count))
    found = points(count, given, [[3.0]], np.zeros((0, count)))
    np.testing.assert_allclose(found, [3 * np.sin(a), 0 * a, a - b], rtol=1e-14)
