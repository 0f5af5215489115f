"""The node and the exported C, given what the simulator delivered, answer as the simulator did."""

import re
import subprocess

import casadi as ca
import numpy as np
import pytest
from edge_laws import AdaptiveEdges, Triggered, integrators
from node_loops import Loop, arms, oscillators

import followsuit as fs
from followsuit.deploy.deployment import frozen
from followsuit.deploy.exchanges import ExchangeRecorder
from followsuit.laws.kinds import KINDS

POOR = {"rate": 100.0, "delay": 0.01, "loss": 0.3}
STAR = [[0, 1], [0, 2], [0, 3]]
PHASES = [
    {"duration": 0.15, "edges": [[0, 1], [1, 2], [3, 2]]},
    {"duration": 0.1, "edges": [[0, 3, 2.0], [2, 3], [2, 1]]},
]
OPTIONS = {
    "linear": {"K": [1.0, 2.0]},
    "fadp-published": {"initial_weights": 0.5},
    "pi": {"K": [1.0, 2.0], "Ki": [0.5, 0.1], "sharing": 0.3},
    "event-triggered": {"K": [1.0, 2.0], "threshold": 0.01},
}


class TwoRounds(fs.Law):
    """A user's law, with a memory and a second exchange that depends on the first."""

    def control(self, agent):
        total = agent.memory("total", [0.0])
        agent.rate("total", agent.error[0])
        return -2 * ca.sum1(agent.error) - 0.1 * agent.neighbour_mean(ca.tanh(agent.error[1])) - 0.2 * total


def by_kind(kind):
    if "smc" in kind:
        return arms(
            STAR if "published" in kind else [[0, 1], [1, 2], [2, 3], [1, 3]], controller={"kind": kind}
        )
    return frozen(oscillators({"kind": kind, **OPTIONS.get(kind, {})}))


CASES = {
    **{kind: lambda kind=kind: by_kind(kind) for kind in KINDS if kind != "headway"},  # It needs a radar.
    "own law on poor links": lambda: oscillators(
        TwoRounds(), links={**POOR, "extrapolate": True}, sensors={"noise": 1e-3}
    ),
    "memory on edges": lambda: integrators(AdaptiveEdges(), links={**POOR, "jitter": 0.004}),
    "events": lambda: integrators(Triggered(), links={"loss": 0.3, "heartbeat": 0.2}),
    "a policy with relays and a feedforward": lambda: frozen(
        oscillators({"kind": "fadp", "information": "network"}, leader={"trajectory": ["sin(t)", "cos(t)"]})
    ),
    "switching graph": lambda: oscillators("lqr", graph={"phases": PHASES}),
    "unicycles": lambda: fs.load("unicycles").replace(links=POOR),
    "quadrotors": lambda: fs.load("quadrotors", {"simulation.tolerance": 1e-11}),
    "mixed laws": lambda: oscillators("lqr").set(
        {"agents.overrides": [{"agents": [3], "controller": {"kind": "linear", "K": [1.0, 1.0]}}]}
    ),
    "arms in the field": lambda: arms(
        graph={"phases": PHASES},
        links=POOR,
        sensors={"encoder_bits": 17},
        actuators={"latency": 0.001},
        agents__offsets=[["0.1 * sin(t)", 0.0], [0.0, 0.1], [0.1, "0.05 * t"]],
        controller={"kind": "neural-smc", "playout": 0.1, "coupling": 0.3, "torque_rate_limit": 3000.0},
    ),
}


@pytest.fixture(scope="module", params=CASES)
def scenario(request):
    return CASES[request.param]().set({"simulation.duration": 1.0, "simulation.sample_time": 0.001})


def test_the_node_gives_the_simulators_inputs(scenario):
    simulated = fs.simulate(scenario.set({"simulation.record_time": 0.001}))
    recorder, latency = (
        ExchangeRecorder(fs.node(scenario, 0).deployment.setup),
        int(scenario.system.actuators is not None),
    )
    for agent in range(4):
        node, ticks = fs.node(scenario, agent), list(recorder.exchanges(agent))
        inputs, messages = zip(*(node.step(x.t, x.measurement, x.inbox) for x in ticks), strict=True)
        said, expected = b"".join(messages), b"".join(x.message for x in ticks)
        np.testing.assert_allclose(np.frombuffer(said), np.frombuffer(expected), rtol=0, atol=1e-9)
        if agent:
            applied = simulated.inputs[agent - 1, :, latency : 1000 + latency]
            np.testing.assert_allclose(np.transpose(inputs), applied, rtol=0, atol=1e-9)
            assert node.counts["accepted"] == sum(len(x.inbox) for x in ticks) - node.counts["foreign"]


def test_the_c_gives_them_too(scenario, tmp_path):
    fs.export(scenario, 3, tmp_path)
    done = subprocess.run(["make", "CFLAGS=-O0", "test"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "-std=c99 -Wall -Wextra -Werror" in done.stdout
    assert float(re.search(r"passed: the largest error in 1000 ticks is (\S+)", done.stdout)[1]) == 0


def test_a_plain_loop_stays_close_to_the_simulation(scenario):
    system = scenario.system
    if system.links or system.sensors:
        scenario = scenario.replace(links=None, sensors=None)
    simulated = fs.simulate(scenario.set({"simulation.record_time": 0.001}))
    _, states, _ = Loop(scenario).run(1.0)
    tracked = len(system.outputs)
    np.testing.assert_allclose(states[:, :tracked, -1], simulated.states[:, :tracked, -2], atol=5e-3)


def test_a_tick_of_lag_is_made_up_for():
    """Held as it came, a state is a tick old, and each hop trails by about its speed times that."""
    scenario = oscillators("lqr", simulation={"duration": 30.0, "sample_time": 0.01})
    errors = []
    for links in (None, {"extrapolate": False}):
        loop = Loop(scenario.replace(links=links))
        loop.run(25.0)
        errors.append(loop.errors(5.0).max())
    assert errors[0] < 3e-4 < 3e-3 < errors[1]


def test_online_learning_deploys_frozen():
    plant = {"kind": "linear", "A": [[0.0, 1.0], [-1.0, 0.0]], "B": [[0.0], [1.0]]}
    scenario = oscillators({"kind": "fadp", "online": True}, plant=plant, simulation={"duration": 40.0})
    node, policy = fs.node(scenario, 2), fs.learn(scenario)
    x = np.array([0.2, -0.1])
    _, message = fs.node(scenario, 1).step(0.0, np.zeros(2))
    u, _ = node.step(0.0, x, {1: message})
    np.testing.assert_allclose(u, policy.control(2, x, 0.5 * x)[:, 0], atol=1e-9)
    assert not node.memory


def test_a_recorded_leader_exports_with_its_table(tmp_path):
    times = np.arange(0, 2, 0.02)
    rows = np.column_stack([times, 0.3 * np.sin(times), 1.3 + 0.1 * times])
    np.savetxt(tmp_path / "path.csv", rows, delimiter=",", header="time,q1,q2", comments="")
    fs.export(arms(leader={"file": str(tmp_path / "path.csv")}), 0, tmp_path)
    subprocess.run(["make", "-s", "test"], cwd=tmp_path, check=True)
