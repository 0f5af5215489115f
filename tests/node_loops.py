"""Small networks, and a plain loop that drives their nodes as a user would."""

import numpy as np

import followsuit as fs
from followsuit.deploy.robots.simulated import SimulatedPlant

CHAIN = [[0, 1], [1, 2], [2, 3]]
RING = [*CHAIN, [3, 1]]
TWO_PATHS = [*CHAIN, [1, 3]]


def arms(edges=RING, **changes):
    """Three two-link arms. In a change's name, a double underscore stands for the dot."""
    scenario = fs.Scenario(
        graph={"edges": RING},
        plant={"kind": "two-link", "torque_limit": [80.0, 40.0]},
        leader={"trajectory": ["0.4 * sin(2 * t)", "1 + 0.3 * cos(t)"]},
        agents={"initial": [[0.1, 1.2], [-0.2, 1.4], [0.2, 1.0]]},
        controller={"kind": "neural-smc"},
        simulation={"duration": 4.0},
    )
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return scenario.set({"graph": {"edges": edges}, **changes})


def oscillators(controller, **tables):
    return fs.Scenario(
        graph={"edges": [[0, 1, 1.0], [1, 2, 0.5], [2, 3, 2.0], [1, 3, 0.3], [3, 1, 0.2]]},
        plant={"kind": "equations", "states": ["x", "v"], "inputs": ["u"], "dynamics": ["v", "-sin(x) + u"]},
        leader={"state": [0.3, 0.0]},
        agents={"initial": [[0.5, -0.2], [0.0, 0.25], [0.2, 0.1]], "spread": 0.3},
        controller=controller,
        simulation={"duration": 2.0},
    ).replace(**tables)


class Loop:
    """Every node's inbox holds the newest messages of earlier ticks. Nodes in `down` are not stepped."""

    def __init__(self, scenario, robot=SimulatedPlant):
        self.scenario, agents = scenario, scenario.system.graph.agents
        self.nodes = [fs.node(scenario, agent) for agent in range(agents + 1)]
        self.robots = {node.agent: robot(node) for node in self.nodes[1:]}
        self.dt, self.tick, self.messages, self.down = self.nodes[0].sample_time, 0, {}, set()

    @property
    def t(self):
        return self.tick * self.dt

    @property
    def statuses(self):
        return [str(node.status) for node in self.nodes[1:]]

    def inbox(self, node):
        return {sender: self.messages[sender] for sender in node.senders if sender in self.messages}

    def run(self, seconds, sense=lambda agent, t, measurement: measurement):
        """Gives the times, and the states and outputs as (agent, signal, time)."""
        times, states, outputs = [], [], []
        for _ in range(round(seconds / self.dt)):
            times.append(self.t)
            states.append([robot.state for robot in self.robots.values()])
            outputs.append([0 * robot.input for robot in self.robots.values()])
            sent = {}
            for node in (node for node in self.nodes if node.agent not in self.down):
                robot = self.robots.get(node.agent)
                measurement = sense(node.agent, self.t, robot and robot.read())
                u, sent[node.agent] = node.step(self.t, measurement, self.inbox(node))
                if robot:
                    robot.time = self.t
                    robot.write(u)
                    outputs[-1][node.agent - 1] = u
            self.messages |= sent
            self.tick += 1
        return np.array(times), np.transpose(states, (1, 2, 0)), np.transpose(outputs, (1, 2, 0))

    def errors(self, seconds):
        """Of the tracked signals, over the next so many seconds."""
        times, states, _ = self.run(seconds)
        system = self.scenario.system
        gaps = states - system.offsets[:, :, None] - system.leader.states(times)
        return np.abs(gaps[:, : len(system.outputs)])
