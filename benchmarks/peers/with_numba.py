"""Loops written for the one case, with fast maths. Each gives stored states, the RMS error and costs."""

import numba
import numpy as np
from peers import equations

jit = numba.njit(fastmath=True, error_model="numpy")
signals, tick = equations.arm_equations(np, jit)
oscillator = jit(equations.oscillator)


@jit
def arms(start, ticks, stride):
    agents = start.shape[1]
    y, stored = start.T.copy(), np.empty((ticks // stride + 1, 4, agents))
    cost, last, squares, variation = np.zeros(agents), np.zeros((agents, 2)), 0.0, 0.0
    for k in range(ticks + 1):
        if k % stride == 0:
            stored[k // stride] = y[:, :4].T
        shared, late = signals(k * equations.TICK), 3 * k >= 2 * ticks
        for i in range(agents):
            s = y[i]
            moved, u1, u2, error, rate = tick(
                (s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9]), shared
            )
            for row in range(10):
                s[row] = moved[row]
            cost[i] += equations.TICK * (error + rate + u1 * u1 + u2 * u2)
            if late:
                squares += error
                variation += abs(u1 - last[i, 0]) + abs(u2 - last[i, 1])
            last[i, 0], last[i, 1] = u1, u2
    return stored, np.sqrt(squares / (2 * agents * (ticks // 3 + 1))), cost, variation


@jit
def _slopes(point, own, slopes):
    """Row 0 is the leader and the rest are the agents. The columns are x1, x2 and the cost."""
    agents, lead1, lead2 = len(own), point[0, 0], point[0, 1]
    slopes[0, 0], slopes[0, 1], slopes[0, 2] = lead2, (1 - lead1 * lead1) * lead2 - lead1, 0.0
    before1, before2 = point[agents, 0], point[agents, 1]
    for i in range(agents):
        x1, x2, pinning, b, k1, k2 = (
            point[i + 1, 0],
            point[i + 1, 1],
            own[i, 0],
            own[i, 1],
            own[i, 2],
            own[i, 3],
        )
        rate, _, running = oscillator(x1, x2, before1, before2, lead1, lead2, pinning, b, k1, k2)
        slopes[i + 1, 0], slopes[i + 1, 1], slopes[i + 1, 2] = x2, rate, running
        before1, before2 = x1, x2


@jit
def ring(start, leader, own, h, steps, stride):
    """Classical Runge-Kutta with the fixed step h, in plain loops that allocate nothing."""
    agents, own = start.shape[1], own.T.copy()
    y, stored = np.zeros((agents + 1, 3)), np.empty((steps // stride + 1, 2, agents))
    y[0, :2], y[1:, :2], stored[0] = leader, start.T, start
    point, slopes, squares = y.copy(), np.zeros((4, agents + 1, 3)), 0.0
    flat, ahead, k = y.reshape(-1), point.reshape(-1), slopes.reshape(4, -1)
    for step in range(1, steps + 1):
        _slopes(y, own, slopes[0])
        for stage in range(1, 4):
            reach = h if stage == 3 else h / 2
            for i in range(len(flat)):
                ahead[i] = flat[i] + reach * k[stage - 1, i]
            _slopes(point, own, slopes[stage])
        for i in range(len(flat)):
            flat[i] += h / 6 * (k[0, i] + 2 * (k[1, i] + k[2, i]) + k[3, i])
        if 3 * step > 2 * steps:
            for i in range(agents):
                squares += (y[i + 1, 0] - y[0, 0]) ** 2 + (y[i + 1, 1] - y[0, 1]) ** 2
        if step % stride == 0:
            stored[step // stride] = y[1:, :2].T
    return stored, np.sqrt(squares / (2 * agents * (steps - 2 * steps // 3))), y[1:, 2]


@jit
def _stage(point, ahead, y, total, cost, own, reach, weight):
    """One Runge-Kutta stage. Column 0 is the leader, column 1 a copy of the last agent, then the agents."""
    x1, x2, pinning, b, k1, k2 = point[0], point[1], own[0], own[1], own[2], own[3]
    y1, y2, total1, total2, ahead1, ahead2 = y[0], y[1], total[0], total[1], ahead[0], ahead[1]
    x1[1], x2[1], lead1, lead2 = x1[-1], x2[-1], x1[0], x2[0]
    rate = (1 - lead1 * lead1) * lead2 - lead1
    total1[0], total2[0] = total1[0] + weight * lead2, total2[0] + weight * rate
    ahead1[0], ahead2[0] = y1[0] + reach * lead2, y2[0] + reach * rate
    for i in range(len(cost)):
        v = x2[i + 2]
        rate, _, running = oscillator(
            x1[i + 2], v, x1[i + 1], x2[i + 1], lead1, lead2, pinning[i], b[i], k1[i], k2[i]
        )
        total1[i + 2] += weight * v
        total2[i + 2] += weight * rate
        ahead1[i + 2] = y1[i + 2] + reach * v
        ahead2[i + 2] = y2[i + 2] + reach * rate
        cost[i] += weight * running


@jit
def vectorised_ring(start, leader, own, h, steps, stride):
    """The same, with the ring unrolled into rows and each stage fused into one loop that LLVM vectorises."""
    agents = start.shape[1]
    y, stored = np.zeros((2, agents + 2)), np.empty((steps // stride + 1, 2, agents))
    y[:, 0], y[:, 2:] = leader, start
    total, a, b, cost, squares = y.copy(), y.copy(), y.copy(), np.zeros(agents), 0.0
    stored[0] = start
    for k in range(1, steps + 1):
        _stage(y, a, y, total, cost, own, h / 2, h / 6)
        _stage(a, b, y, total, cost, own, h / 2, h / 3)
        _stage(b, a, y, total, cost, own, h, h / 3)
        _stage(a, b, y, total, cost, own, 0.0, h / 6)
        for row in range(2):
            new, old = total[row], y[row]
            for i in range(agents + 2):
                old[i] = new[i]
            if 3 * k > 2 * steps:
                for i in range(agents):
                    squares += (new[i + 2] - new[0]) ** 2
        if k % stride == 0:
            stored[k // stride] = y[:, 2:]
    return stored, np.sqrt(squares / (2 * agents * (steps - 2 * steps // 3))), cost
