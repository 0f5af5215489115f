"""How long optimal consensus takes to learn, and how good the policies are.

    python benchmarks/learning.py [PART ...]

The parts are time (the default), quadrotors, tracking, hops, limits, scaling, platoon, seeds, linear, plants
and known, or all.
"""

import functools
import resource
import sys
import time
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import followsuit as fs
from followsuit.display.table import Table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from games import oracles, problems


def timed(scenario, **options):
    began, used = time.perf_counter(), time.process_time()
    policy = fs.learn(scenario, **options)
    return policy, time.perf_counter() - began, time.process_time() - used


def time_part():
    """One network against two, on van-der-pol."""
    scenario, rows = fs.load("van-der-pol"), []
    fs.learn(problems.quadratic_value()[0])  # Imports are not what is measured.
    for kind, threads in (("fadp", 2), ("fadp", 1), ("actor-critic", 2)):
        policy, seconds, cpu = timed(scenario.replace(controller=kind), threads=threads)
        cost = oracles.van_der_pol_costs(oracles.as_control(policy), 1024)[0].mean()
        rows.append(
            [kind, threads, policy.weights, seconds, cpu, seconds / (rows[0][3] if rows else seconds), cost]
        )
    return Table(["Law", "Threads", "Weights", "Seconds", "CPU seconds", "Time ratio", "Summed cost"], rows)


def against_lqr(scenario):
    """Seconds and CPU seconds to learn, verify's costs and settled shares, and the costs of the plain run."""
    policy, seconds, cpu = timed(scenario, threads=2)
    found = fs.verify(scenario, policy, agents=[])
    runs = [fs.simulate(scenario.replace(controller=each)).metrics["cost"].sum() for each in (policy, "lqr")]
    settled = 100 * found.settled, 100 * found.baseline.settled
    return [seconds, cpu, found.cost.sum(), found.baseline.cost.sum(), *settled, runs[0] / runs[1]]


AGAINST_LQR = [
    "Seconds",
    "CPU seconds",
    "fadp cost",
    "lqr cost",
    "Settled (%)",
    "Under lqr (%)",
    "Run's cost ratio",
]


def quadrotors_part():
    """Four quadrotors with 12 states, from tilts of up to 45 degrees, on two threads."""
    return Table(AGAINST_LQR, [against_lqr(problems.spatial_quadrotors())])


def tracking_part():
    """Formations that take a feedforward."""
    bundled = {
        name: fs.load(name).replace(controller="fadp") for name in ("platoon", "unicycles", "quadrotors")
    }
    cases = {"scalar agents": problems.scalar_agents(), **bundled}
    return Table(["Scenario", *AGAINST_LQR], [[name, *against_lqr(each)] for name, each in cases.items()])


def hops_part():
    """van-der-pol, by how far the agents hear. Costs are on the same 1,024 starts, by a plain RK4."""
    best, rows = best_linear_cost(), []
    for information in ("own", "neighbours", 1, 2, 3, "network"):
        scenario = fs.load("van-der-pol", {"controller.information": information})
        policy, _, cpu = timed(scenario)
        costs, errors = oracles.van_der_pol_costs(oracles.as_control(policy), 1024)
        figures = costs.mean(), costs.mean() / best, 100 * (errors < 0.02).mean()
        rows.append([information, *figures, 100 * fs.verify(scenario, policy).nash_gap.max(), cpu])
    header = ["Information", "Summed cost", "Ratio", "Settled (%)", "Largest Nash gap (%)", "CPU seconds"]
    return Table(header, rows)


def limits_part():
    """van-der-pol with limited inputs, on the same 1,024 starts, by a plain RK4."""
    scenario, rows = fs.load("van-der-pol"), []
    free = fs.learn(scenario)
    for limit in (1.5, 0.75):
        policies = fs.learn(scenario.set({"plant.input_limit": limit})), free
        (costs, errors), (clipped, _) = (
            oracles.van_der_pol_costs(oracles.as_control(each, limit), 1024) for each in policies
        )
        rows.append([limit, costs.mean(), 100 * (errors < 0.02).mean(), clipped.mean()])
    return Table(["Limit", "Summed cost", "Settled (%)", "The unlimited policy, clipped"], rows)


def scaling_part():
    """Van der Pol rings in which every fifth agent is pinned."""
    rows = []
    fs.learn(problems.quadratic_value()[0])
    for agents in (5, 100):
        changes = {"graph.agents": agents, "graph.pinned": list(range(3, agents + 1, 5))}
        changes["plant.parameters.b"] = np.resize(problems.ACTUATORS["b"], agents)
        policy, seconds, cpu = timed(fs.load("van-der-pol", changes), threads=2)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            2**20 if sys.platform == "darwin" else 2**10
        )
        cost = policy.training.stages[policy.training.chosen].cost / agents
        rows.append([agents, seconds, cpu, seconds / (rows[0][1] if rows else seconds), peak, cost])
    return Table(
        ["Agents", "Seconds", "CPU seconds", "Time ratio", "Peak MiB", "Validation cost per agent"], rows
    )


def platoon_part():
    """Fifty vehicles, of which only the first hears the leader, on one thread."""
    drag, rows = "5e-4 * (x2^2 - 400)", []
    fs.learn(problems.quadratic_value()[0])
    for name, dynamics in {
        "Double integrators": ["x2", "u"],
        "With drag": ["x2", f"u - {drag}"],
        "With drag and an engine's lag": ["x2", f"x3 - {drag}", "2 * (u - x3)"],
    }.items():
        scenario = problems.equations(
            dynamics,
            leader=[0.0, 20.0, 0.0][: len(dynamics)],
            graph={"kind": "chain", "agents": 50, "pinned": [1]},
            agents={"spread": [2, 1, 0.5][: len(dynamics)]},
            simulation={"duration": 60},
        )
        policy, seconds, _ = timed(scenario, threads=1)
        stages = policy.training.stages
        rows.append([name, seconds, stages[0].cost, stages[policy.training.chosen].cost])
    return Table(["Vehicles", "Seconds", "The start's cost", "The policy's cost"], rows)


@functools.cache
def best_linear_cost():
    def cost(K):
        return oracles.van_der_pol_costs(oracles.linear_control(K.reshape(5, 2)), 1024)[0].mean()

    return minimize(cost, oracles.BEST_LINEAR.ravel(), method="L-BFGS-B", options={"maxiter": 6}).fun


def seeds_part():
    """Five training seeds on van-der-pol, each scored on the same 1,024 starts by a plain RK4."""
    best = best_linear_cost()
    rows = [["best linear gains", None, best, 1.0, None, None]]
    for information in ("own", "network"):
        for seed in range(5):
            scenario = fs.load(
                "van-der-pol", {"controller.information": information, "simulation.seed": seed}
            )
            verified = fs.verify(scenario)
            costs, errors = oracles.van_der_pol_costs(oracles.as_control(verified.policy), 1024)
            figures = costs.mean(), costs.mean() / best, 100 * (errors < 0.02).mean()
            rows.append([information, seed, *figures, 100 * verified.nash_gap.max()])
    return Table(["Information", "Seed", "Summed cost", "Ratio", "Settled (%)", "Largest Nash gap (%)"], rows)


def linear_part():
    """100 random linear games, half of them unstable, against BFGS on each agent's own gain."""
    gaps, failures = [], 0
    for seed in range(100):
        scenario = problems.random_linear(seed)
        network = oracles.LinearNetwork(scenario)
        try:
            K = network.gains(fs.learn(scenario.set({"controller.method": "exact"})))
        except fs.LearningError:
            failures += 1
        else:
            gaps += [network.local_gap(i, K) for i in range(network.agents)]
    return Table(
        ["Games", "Clear failures", "Largest gap to the best local gain"], [[100, failures, max(gaps)]]
    )


def plants_part():
    """Rings of other plants, with the defaults."""
    rows = []
    for name, make in problems.NETWORKS.items():
        learned, lqr = (fs.verify(make().replace(controller=kind), agents=[]) for kind in ("fadp", "lqr"))
        figures = learned.cost.sum(), 100 * learned.settled, lqr.cost.sum(), 100 * lqr.settled
        rows.append([name, *figures, learned.policy.training.seconds])
    return Table(["Plant", "fadp cost", "Settled (%)", "lqr cost", "Settled (%)", "Seconds to learn"], rows)


def known_part():
    """Relative RMS policy error on the box, from three times the Riccati gain. Online: worst of 5 seeds."""
    rows, start = [], {"kind": "fadp", "start": {"gain": 3}}
    for problem, states in (
        (problems.quadratic_value, 2),
        (problems.quartic_value, 2),
        (problems.four_states, 4),
    ):
        scenario, optimal = problem(controller=start, simulation={"duration": 50})
        online = scenario.set({"controller.online": True})
        policies = [fs.learn(scenario), *(fs.learn(online, seed=seed) for seed in range(5))]
        errors = [problems.policy_error(policy, optimal, states) for policy in policies]
        rows.append([problem.__name__.replace("_", " "), errors[0], max(errors[1:])])
    return Table(["Problem", "Offline", "Online, by 50 s"], rows)


if __name__ == "__main__":
    parts = {
        name.removesuffix("_part"): part for name, part in list(globals().items()) if name.endswith("_part")
    }
    names = list(parts) if sys.argv[1:] == ["all"] else sys.argv[1:] or ["time"]
    if not set(names) <= set(parts):
        sys.exit(__doc__)
    for name in names:
        print(f"{parts[name].__doc__}\n\n{parts[name]()}", flush=True)
