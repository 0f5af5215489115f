"""An arm's symbolic equations, evaluated at numbers."""

import casadi as ca


def evaluate(expression):
    values = ca.evalf(expression).full()
    return values.ravel() if values.shape[1] == 1 else values


def rigid(arm, q, v):
    return [evaluate(part) for part in arm.rigid(ca.SX(q), ca.SX(v), arm.constants())]


def rate(arm, x, u, t=0.0):
    return evaluate(arm.dynamics(ca.SX(t), ca.SX(x), ca.SX(u), arm.constants()))
