"""The two cases, written by hand. Each function takes numbers or arrays, for Numba, JAX or NumPy."""

TICK = 0.001


def arm_equations(xp, jit=lambda function: function):
    """The published arms under the PID law. `xp` has sin, cos, exp, sqrt, sign and maximum."""

    @jit
    def terms(q1, q2):
        c1, s1, c2, s2 = xp.cos(q1), xp.sin(q1), xp.cos(q2), xp.sin(q2)
        g2 = 10 * (c1 * c2 - s1 * s2)
        return c2, s2, 20 * c1 + g2, g2

    @jit
    def accelerations(known, v1, v2, u1, u2, wave):
        c2, s2, g1, g2 = known
        b1 = u1 + s2 * v2 * (2 * v1 + v2) - g1 - 3 * v1 - 0.02 * xp.sign(v1) - 0.05 * wave
        b2 = u2 - s2 * v1 * v1 - g2 - 2 * v2 - 0.02 * xp.sign(v2) - 0.1 * wave
        inverse = 1 / (2 - c2 * c2)
        return (b1 - (1 + c2) * b2) * inverse, ((3 + 2 * c2) * b2 - (1 + c2) * b1) * inverse

    @jit
    def signals(t):
        """What all arms share in a tick: the reference, and the disturbance at three times."""
        c, s = xp.cos(xp.pi * t), xp.sin(xp.pi * t)
        waves = xp.sin(20 * t), xp.sin(20 * (t + TICK / 2)), xp.sin(20 * (t + TICK))
        return -0.3 * c, 0.3 * xp.pi * s, 0.3 * xp.pi**2 * c, waves

    @jit
    def tick(state, shared):
        """The law, then one step of Kutta's third-order rule. Gives the state, the torques and the errors."""
        q1, q2, v1, v2, z1, z2, w11, w12, w21, w22 = state
        position, velocity, acceleration, waves = shared
        e1, e2, d1, d2 = q1 - position, q2 - position, v1 - velocity, v2 - velocity
        s1, s2 = d1 + 2 * e1 + 3 * z1, d2 + 3 * e2 + 4 * z2
        r1, r2 = acceleration - 2 * d1 - 3 * e1, acceleration - 3 * d2 - 4 * e2
        n1, n2 = xp.exp(-((s1 - 0.01) ** 2)), xp.exp(-((s2 - 0.01) ** 2))
        gain = 10 + 2 / xp.maximum(xp.sqrt(s1 * s1 + s2 * s2), 1e-12)
        known = terms(q1, q2)
        cos, sin, g1, g2 = known
        u1 = (3 + 2 * cos) * r1 + (1 + cos) * r2 - sin * (v2 * (v1 - s1) + (v1 + v2) * (v2 - s2)) + g1
        u2 = (1 + cos) * r1 + r2 + sin * v1 * (v1 - s1) + g2
        u1, u2 = u1 - gain * s1 + 1.1 * (w11 * n1 + w12 * n2), u2 - gain * s2 + 1.1 * (w21 * n1 + w22 * n2)

        h = TICK
        a1, a2 = accelerations(known, v1, v2, u1, u2, waves[0])
        m1, m2 = v1 + h / 2 * a1, v2 + h / 2 * a2
        b1, b2 = accelerations(terms(q1 + h / 2 * v1, q2 + h / 2 * v2), m1, m2, u1, u2, waves[1])
        l1, l2 = v1 + h * (2 * b1 - a1), v2 + h * (2 * b2 - a2)
        c1, c2 = accelerations(
            terms(q1 + h * (2 * m1 - v1), q2 + h * (2 * m2 - v2)), l1, l2, u1, u2, waves[2]
        )
        f1, f2 = 0.1 * h * s1, 0.1 * h * s2
        moved = (
            q1 + h / 6 * (v1 + 4 * m1 + l1), q2 + h / 6 * (v2 + 4 * m2 + l2),
            v1 + h / 6 * (a1 + 4 * b1 + c1), v2 + h / 6 * (a2 + 4 * b2 + c2),
            z1 + h * e1, z2 + h * e2, w11 - f1 * n1, w12 - f1 * n2, w21 - f2 * n1, w22 - f2 * n2,
        )  # fmt: skip
        return moved, u1, u2, e1 * e1 + e2 * e2, d1 * d1 + d2 * d2

    return signals, tick


def oscillator(x1, x2, before1, before2, lead1, lead2, pinning, b, k1, k2):
    """A Van der Pol agent that hears the one before it: dx2/dt, the input and the running cost."""
    e1, e2 = x1 - before1 + pinning * (x1 - lead1), x2 - before2 + pinning * (x2 - lead2)
    u = -k1 * e1 - k2 * e2
    return (1 - x1 * x1) * x2 - x1 + b * u, u, e1 * e1 + e2 * e2 + u * u
