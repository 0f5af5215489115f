"""python-control, with the whole network as one vectorised system."""

import control
import numpy as np
from peers import equations

signals, tick = equations.arm_equations(np)


def arms(start, ticks, stride):
    def update(t, x, u, parameters):
        return np.concatenate(tick(x.reshape(10, -1), signals(t))[0])

    system = control.nlsys(update, states=start.size, inputs=0, dt=equations.TICK)
    states = control.input_output_response(
        system, equations.TICK * np.arange(ticks + 1), 0, start.ravel()
    ).states
    return (states.reshape(10, -1, ticks + 1)[:4, :, ::stride].transpose(2, 0, 1),)


def ring(start, leader, own, times, tolerance):
    before = np.arange(start.shape[1]) - 1

    def rate(t, x, u, parameters):
        (lead1, lead2), (x1, x2, _) = x[:2], x[2:].reshape(3, -1)
        rate, _, running = equations.oscillator(x1, x2, x1[before], x2[before], lead1, lead2, *own)
        return np.concatenate([[lead2, (1 - lead1 * lead1) * lead2 - lead1], x2, rate, running])

    first = np.concatenate([leader, *start, 0 * start[0]])
    system, options = control.nlsys(rate, states=len(first), inputs=0), {"rtol": tolerance, "atol": tolerance}
    states = control.input_output_response(system, times, 0, first, solve_ivp_kwargs=options).states
    return (states[2:].reshape(3, -1, len(times))[:2].transpose(2, 0, 1),)
