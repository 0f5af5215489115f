"""Numba and JAX loops for Kuramoto networks and for a flock. Each gives the stored states."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numba
import numpy as np
from scipy.integrate import RK45

jax.config.update("jax_enable_x64", True)
jit = numba.njit(fastmath=True, error_model="numpy")
SINE, COSINE = (tuple((-1) ** n / math.factorial(2 * n + odd) for n in range(7, -1, -1)) for odd in (1, 0))
TABLEAU = np.vstack([np.pad(RK45.A[1:], ((0, 0), (0, 1))), RK45.B])
"""The weights of the slopes in each stage's point. The last is the step's result."""


@jit
def library_waves(theta, waves):
    for i in range(len(theta)):
        waves[2 * i], waves[2 * i + 1] = math.sin(theta[i]), math.cos(theta[i])


@jit
def polynomial_waves(theta, waves):
    """Good to 1e-10, and LLVM turns the loop into vector code."""
    for i in range(len(theta)):
        turns = np.rint(theta[i] * (1 / math.pi))
        r, sign = theta[i] - turns * math.pi, 1 - 4 * (turns / 2 - np.floor(turns / 2))
        sine = cosine = 0.0
        for n in range(8):
            sine, cosine = sine * r * r + SINE[n], cosine * r * r + COSINE[n]
        waves[2 * i], waves[2 * i + 1] = sign * sine * r, sign * cosine


@jit
def kuramoto(find_waves, start, omega, firsts, others, gain, h, steps, stride):
    """Fixed Dormand-Prince steps. One sine and one cosine for each agent serve all its edges."""
    theta, point, waves = start.copy(), start.copy(), np.empty(2 * len(start))
    stored, k = np.empty((steps // stride + 1, len(start))), np.zeros((6, len(start)))
    stored[0] = theta
    for step in range(steps):
        for stage in range(6):
            find_waves(point, waves)
            rate = k[stage]
            for i in range(len(theta)):
                sines = cosines = 0.0
                for edge in range(firsts[i], firsts[i + 1]):
                    j = np.uint64(2) * np.uint64(others[edge])
                    sines, cosines = sines + waves[j], cosines + waves[j + np.uint64(1)]
                rate[i] = omega[i] + gain * (sines * waves[2 * i + 1] - cosines * waves[2 * i])
            a, b, c, d, e, f = h * TABLEAU[stage]
            for i in range(len(theta)):
                early = a * k[0, i] + b * k[1, i] + c * k[2, i]
                point[i] = theta[i] + early + d * k[3, i] + e * k[4, i] + f * k[5, i]
        for i in range(len(theta)):
            theta[i] = point[i]
        if (step + 1) % stride == 0:
            stored[(step + 1) // stride] = theta
    return stored


@partial(jax.jit, static_argnums=(6, 7))
def jax_kuramoto(start, omega, owners, others, gain, h, steps, stride):
    def rate(theta):
        # Without the barrier, XLA works out the sines again for every edge.
        waves = jax.lax.optimization_barrier(jnp.stack([jnp.sin(theta), jnp.cos(theta)], axis=1))
        sums = jax.ops.segment_sum(waves[others], owners, len(theta), indices_are_sorted=True)
        return omega + gain * (sums[:, 0] * waves[:, 1] - sums[:, 1] * waves[:, 0])

    def step(_, theta):
        def stage(number, carry):
            k = carry[1].at[number].set(rate(carry[0]))
            return theta + (h * jnp.asarray(TABLEAU)[number]) @ k, k

        return jax.lax.fori_loop(0, 6, stage, (theta, jnp.zeros((6, len(theta)))))[0]

    last, stored = jax.lax.scan(
        lambda theta, _: (jax.lax.fori_loop(0, stride, step, theta), theta), start, length=steps // stride
    )
    return jnp.concatenate([stored, last[None]])


@jit
def flock(start, dt, ticks, stride):
    """The range is 1. At each tick the agents are sorted by cell, so a row of three cells is one loop."""
    x, agents = start.copy(), len(start)
    stored, ordered = np.empty((ticks // stride + 1, agents, 4)), np.empty((4, agents))
    cell, who = np.empty(agents, np.int64), np.empty(agents, np.int64)
    for tick in range(ticks + 1):
        if tick % stride == 0:
            stored[tick // stride] = x
        left, bottom = x[:, 0].min() - 1, x[:, 1].min() - 1
        columns, rows = int(x[:, 0].max() - left) + 2, int(x[:, 1].max() - bottom) + 2
        firsts = np.zeros(columns * rows + 2, np.int64)
        for i in range(agents):
            cell[i] = int(x[i, 0] - left) + columns * int(x[i, 1] - bottom)
            firsts[cell[i] + 2] += 1
        firsts = np.cumsum(firsts)
        for i in range(agents):
            k = firsts[cell[i] + 1]
            firsts[cell[i] + 1], who[k] = k + 1, i
            for row in range(4):
                ordered[row, k] = x[i, row]
        for k in range(agents):
            i, ax, ay = who[k], 0.0, 0.0
            px, py, vx, vy = ordered[0, k], ordered[1, k], ordered[2, k], ordered[3, k]
            for middle in (cell[i] - columns, cell[i], cell[i] + columns):
                for j in range(np.uint64(firsts[middle - 1]), np.uint64(firsts[middle + 2])):
                    dx, dy = ordered[0, j] - px, ordered[1, j] - py
                    weight = max(1 - dx * dx - dy * dy, 0.0)
                    ax += weight * (ordered[2, j] - vx - 0.1 * dx)
                    ay += weight * (ordered[3, j] - vy - 0.1 * dy)
            x[i, 0], x[i, 1] = px + dt * (vx + dt / 2 * ax), py + dt * (vy + dt / 2 * ay)
            x[i, 2], x[i, 3] = vx + dt * ax, vy + dt * ay
    return stored
