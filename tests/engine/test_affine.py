import casadi as ca

from followsuit.engine.affine import affine_rows

t, x, u, p = (ca.SX.sym(name) for name in "txup")


def test_sums_and_constant_factors_are_affine():
    rows = [0, p, 2 * x - u / p + 3, -(x + x) * ca.sin(p), ca.if_else(p > 0, x, u), 0 * ca.sign(x), x**1]
    assert all(affine_rows(ca.vertcat(*rows), ca.vertcat(x, u), free_of=t))


def test_terms_with_no_slope_are_not_affine_however_far_away():
    rows = [u + 3 * (x > 1e6), ca.floor(x / 1e9), ca.fmin(u, 1e9), x * (t > 5), x * u, p / x, t, x]
    assert affine_rows(ca.vertcat(*rows), ca.vertcat(x, u), free_of=t) == [False] * 7 + [True]
    assert affine_rows(ca.vertcat(ca.sin(x * t) * u, ca.if_else(u > 0, u, 0)), u) == [True, False]
