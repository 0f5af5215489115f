"""The actuators' first-order lag, against closed forms."""

import numpy as np
import pytest
from scipy import signal

import followsuit as fs
from followsuit.deploy.robots.simulated import SimulatedPlant


class Step(fs.Law):
    def control(self, agent):
        return 1.0 + 2.0 * (agent.t > 0.095)


def integrator(law, **actuators):
    return fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant={"kind": "linear", "A": [[0.0]], "B": [1.0]},
        leader={"state": [0.0]},
        agents={"initial": [1.0]},
        controller=law,
        actuators=actuators,
        simulation={"duration": 0.5, "sample_time": 0.01, "tolerance": 1e-9},
    )


@pytest.mark.parametrize("lag", [1e-7, 0.003, 0.05, 100.0])
def test_a_step_arrives_after_the_latency_and_through_the_lag(lag):
    result = fs.simulate(integrator(Step(), latency=0.02, lag=lag).set({"simulation.record_time": 0.004}))
    since = np.maximum(result.time - 0.12, 0)
    np.testing.assert_allclose(
        result.states[0, 0], 1 + result.time + 2 * (since + lag * np.expm1(-since / lag)), atol=1e-7
    )


def test_feedback_through_a_lag_is_the_sampled_second_order_system():
    scenario = integrator({"kind": "linear", "K": [20.0]}, lag=0.04)
    scenario = scenario.set({"plant.A": [[-1.0]]})
    A, B, *_ = signal.cont2discrete((np.array([[-1, 1], [0, -25.0]]), np.array([[0], [25.0]]), 0, 0), 0.01)
    exact = [(np.linalg.matrix_power(A - B @ [[20, 0]], k) @ [1, -20])[0] for k in range(51)]
    np.testing.assert_allclose(fs.simulate(scenario).states[0, 0], exact, atol=1e-7)

    robot, seen = SimulatedPlant(fs.node(scenario, 1)), []
    for _ in exact:
        seen.append(robot.read()[0])
        robot.write([-20 * seen[-1]])
    np.testing.assert_allclose(seen, exact, atol=1e-7)
