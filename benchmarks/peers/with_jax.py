"""Compiled JAX loops, with the same schemes and results as the Numba ones.

Run as a script, it is the whole of a JAX user's program for the published arms.
"""

from functools import partial

import jax
import jax.numpy as jnp
from peers import equations

jax.config.update("jax_enable_x64", True)
signals, tick = equations.arm_equations(jnp)


def _stored(step, carry, count, stride, states):
    def stretch(carry, first):
        return jax.lax.fori_loop(first, first + stride, step, carry), states(carry)

    carry, stored = jax.lax.scan(stretch, carry, stride * jnp.arange(count // stride))
    return carry, jnp.concatenate([stored, states(carry)[None]])


@partial(jax.jit, static_argnums=(1, 2))
def arms(start, ticks, stride):
    def step(k, carry):
        state, last, cost, squares, variation = carry
        moved, u1, u2, error, rate = tick(state, signals(k * equations.TICK))
        late, change = 3 * k >= 2 * ticks, jnp.abs(u1 - last[0]) + jnp.abs(u2 - last[1])
        cost += equations.TICK * (error + rate + u1 * u1 + u2 * u2)
        return moved, (u1, u2), cost, squares + late * error, variation + late * change

    zero = jnp.zeros(start.shape[1])
    carry = tuple(start), (zero, zero), zero, zero, zero
    (_, _, cost, squares, variation), stored = _stored(
        step, carry, ticks, stride, lambda c: jnp.stack(c[0][:4])
    )
    return stored, jnp.sqrt(squares.mean() / (2 * (ticks // 3))), cost, variation.sum()


def _slopes(y, own):
    (x1, x2), (lead1, lead2), _ = y
    rate, _, running = equations.oscillator(x1, x2, jnp.roll(x1, 1), jnp.roll(x2, 1), lead1, lead2, *own)
    return (x2, rate), (lead2, (1 - lead1 * lead1) * lead2 - lead1), running


@partial(jax.jit, static_argnums=(4, 5))
def ring(start, leader, own, h, steps, stride):
    def along(y, reach, k):
        return jax.tree.map(lambda a, b: a + reach * b, y, k)

    def step(k, carry):
        y, squares = carry
        k1 = _slopes(y, own)
        k2 = _slopes(along(y, h / 2, k1), own)
        k3 = _slopes(along(y, h / 2, k2), own)
        k4 = _slopes(along(y, h, k3), own)
        y = along(y, h / 6, jax.tree.map(lambda a, b, c, d: a + 2 * (b + c) + d, k1, k2, k3, k4))
        error = (y[0][0] - y[1][0]) ** 2 + (y[0][1] - y[1][1]) ** 2
        return y, squares + (3 * (k + 1) > 2 * steps) * error

    zero = jnp.zeros(start.shape[1])
    carry = (tuple(start), tuple(leader), zero), zero
    (y, squares), stored = _stored(step, carry, steps, stride, lambda carry: jnp.stack(carry[0][0]))
    return stored, jnp.sqrt(squares.mean() / (2 * (steps - 2 * steps // 3))), y[2]


if __name__ == "__main__":
    angles = jnp.array([[-4.0, 1.5, 4.5, -2.0, -5.0], [jnp.pi / 2, 1.0, 4.0, -1.5, -5.0]])
    print(arms(jnp.vstack([angles, jnp.zeros((4, 5)), jnp.ones((4, 5))]), 30_000, 10)[1])
