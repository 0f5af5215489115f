"""Puts each claim of the two papers to the test, and writes docs/papers.md and the README's picture.

python benchmarks/papers.py
"""

import time
from pathlib import Path

import jinja2
import numpy as np

import followsuit as fs
from followsuit.display import style
from followsuit.display.picture import Picture
from followsuit.display.table import Table
from followsuit.display.text import number
from followsuit.display.traces import line, positive, time_axis, traces
from followsuit.results.pictures import error_axes, error_curve

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
STARTS = 64
LAWS = {"As printed": "neural-smc-published", "Repaired": "neural-smc"}
RING = {"kind": "ring", "agents": 5, "pinned": [3]}


def arms(kind, changes):
    """The published arms under one of LAWS, or None if it refuses a graph that the changes give it."""
    scenario = fs.load("published-arms")
    if kind != scenario.get("controller.kind"):
        scenario = scenario.replace(controller=kind)
    try:
        return fs.simulate(scenario.set(changes))
    except fs.ScenarioError:
        if "graph" not in changes:
            raise
        return None


def arms_table(cases):
    def cells(changes):
        for kind in LAWS.values():
            result = arms(kind, changes)
            yield from (
                (result.metrics["rms_error"], result.metrics["input_variation"])
                if result
                else ["refused"] * 2
            )

    header = [f"{law}: {what}" for law in LAWS for what in ("error", "chattering")]
    return Table(["Case", *header], [[name, *cells(changes)] for name, changes in cases.items()])


def arms_tables():
    surfaces = {
        f"{surface.upper()}, masses x{scale:g}": {
            "controller.surface": surface,
            "controller.mass_scale": scale,
        }
        for scale in (1.0, 1.5)
        for surface in ("pd", "pid")
    }
    networks = {
        f"Network {word}, masses x{scale:g}": {
            "controller.network": word == "on",
            "controller.mass_scale": scale,
        }
        for scale in (1.0, 1.5)
        for word in ("off", "on")
    }
    graphs = {"Every arm hears the leader": {}, "A ring in which only arm 3 does": {"graph": RING}}
    blind = (
        arms("neural-smc-published", {"controller.mass_scale": 0.0}),
        arms("neural-smc", {"controller.model": "none"}),
    )
    return {
        "surfaces": arms_table(surfaces),
        "networks": arms_table(networks),
        "graphs": arms_table(graphs),
        "blind": [result.metrics["rms_error"] for result in blind],
    }


def game_table(scenario, controllers):
    """Over the same random starts. The mean cost is inf if any run diverges."""
    rows = []
    for name, runs in fs.compare(scenario, controllers, STARTS, seed=1000).sweeps.items():
        settled = np.isfinite(runs.metrics["settling_time"])
        rows.append([name, runs.totals("cost").mean(), settled.sum(), runs.diverged.sum()])
    return Table(["Controller", "Mean cost", "Settled", "Diverged"], rows)


def game_tables():
    printed = {"kind": "fadp-published"}
    probing = {**printed, "probing": {"amplitude": 1.0, "until": 10.0}}
    laws = {"u = 0": "none", "As printed": printed, "As printed, with probing": probing}
    example = fs.load("published-game", {"agents.initial": None, "agents.spread": 0.2})
    oscillators = fs.load("van-der-pol")
    integrators = oscillators.replace(
        plant={"kind": "linear", "A": [[0, 1], [0, 0]], "B": [[0], [1]]}, leader={"state": [0, 0]}
    )
    others = {**laws, "lqr": "lqr", "Repaired": {"kind": "fadp"}}
    return {
        "example": game_table(example, laws),
        "integrators": game_table(integrators, others),
        "oscillators": game_table(oscillators, others),
    }


def approximation_table():
    """Least squares fits of e1 e2 on a square, scored on other points."""
    train, test = np.random.default_rng(0).uniform(-1, 1, (2, 2, 4000))
    models = {
        "As printed: translations of each input": fs.FuzzyModel.translated([np.linspace(-1, 1, 21)] * 2, 1.5),
        "Repaired: translations of sums of inputs": fs.FuzzyModel.covering(
            [-1, -1], [1, 1], 6, np.linspace(-1, 1, 7)
        ),
    }
    truth, rows = test.prod(axis=0), []
    for name, model in models.items():
        error = model.fit(train, train.prod(axis=0))(test) - truth
        rows.append([name, len(model), 100 * np.linalg.norm(error) / np.linalg.norm(truth)])
    return Table(["Model", "Terms", "RMS error (%)"], rows)


def policy_tables():
    scenario, gaps, networks = fs.load("van-der-pol"), [], []
    laws = {
        "lqr": "lqr",
        "fadp": "fadp",
        "fadp with the neighbours' errors": {"kind": "fadp", "information": "neighbours"},
        "actor-critic": "actor-critic",
    }
    for name, law in laws.items():
        chosen, start = scenario.replace(controller=law), time.process_time()
        policy = None if law == "lqr" else fs.learn(chosen, threads=1)
        spent = time.process_time() - start
        found = fs.verify(chosen, policy, agents=[] if law == "actor-critic" else None)
        if law != "actor-critic":
            gaps.append([name, found.cost.sum(), 100 * found.nash_gap.min(), 100 * found.nash_gap.max()])
        if law in ("fadp", "actor-critic"):
            networks.append([name, policy.weights, spent, found.cost.sum(), 100 * found.settled])
    times = [row[2] / networks[0][2] for row in networks]
    networks = [[*row[:2], round(ratio, 1), *row[3:]] for row, ratio in zip(networks, times, strict=True)]
    return {
        "gaps": Table(["Controller", "Cost", "Least gap (%)", "Largest gap (%)"], gaps),
        "networks": Table(
            ["Controller", "Weights", "Relative time to learn", "Cost", "Settled (%)"], networks
        ),
    }


def draw_arms(figure):
    every_tick = {"simulation.record_time": 0.001, "simulation.record_signals": []}
    printed, repaired = (
        arms("neural-smc-published", every_tick),
        arms("neural-smc", {**every_tick, "graph": RING}),
    )
    angles, errors, torques = style.panels(figure, 3)
    early, late = repaired.time <= 5, (repaired.time >= 20) & (repaired.time <= 22)
    traces(angles, repaired.time[early], repaired.states[:, 0, early])
    line(angles, repaired.time[early], repaired.leader[0, early], color=style.INK, linestyle=(0, (3, 2)))
    angles.set_title("Five arms join the leader (rad)")
    for name, result, colour in (
        ("as printed", printed, "#98a2b0"),
        ("followsuit", repaired, style.colour(0)),
    ):
        line(errors, result.time, positive(error_curve(result)), color=colour, label=name)
        line(
            torques,
            result.time[late],
            result.inputs[0, 1, late],
            color=colour,
            linewidth=0.8 + 0.7 * (result is repaired),
        )
    error_axes(errors, angular=True)
    errors.legend(loc="upper right")
    time_axis(torques)
    torques.locator_params("x", nbins=4)
    torques.set_title("Elbow torque (N m)")


def ratio(table, above, below, column):
    return f"{table.rows[above][column] / table.rows[below][column]:.2f}"


def main():
    Picture("arms", "", draw_arms, 3.0).save(DOCS / "pictures" / "arms.png")
    template = jinja2.Template((HERE / "papers.md.jinja").read_text("utf-8"), keep_trailing_newline=True)
    games = game_tables() | policy_tables() | {"approximation": approximation_table()}
    page = template.render(arms=arms_tables(), games=games, starts=STARTS, number=number, ratio=ratio)
    (DOCS / "papers.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
