"""Python plants, leaders and laws: the values that they read from outside, and their traces along a run."""

import numpy as np
import pytest

import followsuit as fs

LEVEL = 1.0


class Pushing(fs.Law):
    def control(self, agent):
        return [LEVEL]


def plant(x, u):
    return u[0] + LEVEL * np.ones(1)


def leader(t):
    return [LEVEL * t]


def build(**tables):
    given = {"plant": plant, "leader": leader, "controller": Pushing(), "agents": {"initial": [[0.0]]}}
    return fs.Scenario(graph=[[0, 1]], simulation={"duration": 1.0}, **given | tables)


def levels(scenario):
    """As the leader, the law and the plant saw it."""
    result = fs.simulate(scenario)
    u = result.inputs[0, 0, -1]
    return pytest.approx([result.leader[0, -1], u, result.states[0, 0, -1] - u])


@pytest.fixture
def change(monkeypatch):
    monkeypatch.setitem(globals(), "LEVEL", 1.0)
    return lambda level: globals().update(LEVEL=level)


def test_a_scenario_and_its_copies_keep_the_values_that_they_were_built_with(change):
    scenario = build()
    assert not scenario.check()
    change(3.0)
    copies = [scenario.set({"simulation.seed": 1}), scenario.replace(graph=[[0, 1, 2.0]])]
    for each in (scenario, *copies, scenario.replace(controller=Pushing())):
        assert levels(each) == [1, 1, 1] and "keeps LEVEL" in each.notes[0]
    assert fs.sweep(scenario, 20, threads=2).totals("peak_input").tolist() == [1] * 20
    assert fs.node(scenario, 1).step(0.0, [0.0])[0] == 1
    assert LEVEL == 3 and levels(build()) == [3, 3, 3]
    assert levels(scenario.replace(plant=plant, leader=leader, controller=Pushing())) == [3, 3, 3]


def test_scenarios_built_in_a_loop_each_keep_their_own_value():
    class Own(fs.Law):
        def control(self, agent):
            return [self.gains[0] * level]

    scenarios, law = [], Own()
    law.gains = np.ones(1)
    for level in (1.0, 2.0):  # noqa: B007
        scenarios.append(build(controller=law))
    law.gains[0] = 9
    assert [fs.simulate(each).inputs.max() for each in scenarios] == [1, 2]


def test_what_a_law_stores_for_itself_is_left_alone():
    seen = []

    class Watching(fs.Law):
        def control(self, agent):
            seen.append(agent.plant)
            self.size = len(agent.plant.inputs)
            return [0]

    scenario = build(controller=(law := Watching()))
    counts = [(fs.simulate(scenario).notes, len(seen)) for _ in range(2)]
    assert counts == [((), 1), ((), 2)] and law.size == 1


def by_type(value, after):
    """Symbols are no floats, so a trace never takes this way."""
    return 5.0 if isinstance(value, float) and value > after else 0.0


@pytest.mark.parametrize("scale", [1.0, 1e-9])
def test_a_plant_that_leaves_its_trace_late_in_the_run_is_refused(scale):
    scenario = build(
        plant=lambda x, u: (
            [scale * (u[0] + by_type(x[0], 0.99 * scale))] if abs(x[0]) < 2 * scale and u[0] >= 1 else [0]
        )
    )
    for run in (fs.simulate, lambda scenario: fs.sweep(scenario, 2)):
        with pytest.raises(fs.ScenarioError, match=r"plant: At t = (0\.99|1).* but its trace gives"):
            run(scenario)


def test_so_is_a_leader():
    scenario = build(leader=lambda t: [by_type(t, 1.5)])
    with pytest.raises(fs.ScenarioError, match=r"leader.trajectory: At t = 1\.5"):
        scenario.set({"simulation.duration": 2.0})


def test_a_plant_that_sticks_on_a_switch_is_not_refused():
    sticking = build(plant=lambda x, u: 0.5 * u[0] - np.sign(0.1 * x - 0.03))
    assert fs.simulate(sticking).states[0, 0, -1] == pytest.approx(0.3, abs=1e-4)


def test_a_checkpoint_serves_only_runs_whose_equations_and_numbers_are_the_same(tmp_path):
    def sweep(most, gain=100.0):
        class Own(fs.Law):
            def parameters(self, design):
                return {"gain": min(gain, float(design.seed + 1))}

            def control(self, agent):
                return -agent.parameters["gain"] * agent.error

        scenario = build(plant=lambda x, u: [np.clip(u[0], -most, most)], controller=Own())
        resumed, fresh = (fs.sweep(scenario, 10, checkpoint=path) for path in (tmp_path / "runs", None))
        np.testing.assert_equal(resumed.metrics, fresh.metrics)
        return resumed.resumed

    assert [sweep(100), sweep(100), sweep(0.9), sweep(100), sweep(100, gain=7.0)] == [0, 10, 0, 10, 7]


def test_a_function_as_a_metric_and_a_tuple_to_plot_get_messages():
    scenario = build(controller={"kind": "linear", "K": [[1.0]]})
    for metric, message in ((len, "Write it as an expression"), (["cost"], "no metric")):
        with pytest.raises(fs.ScenarioError, match=message):
            fs.tune(scenario, metric=metric)
    for plotted in (fs.simulate(scenario), fs.sweep(scenario, 2)):
        with pytest.raises(fs.ScenarioError):
            plotted.plot(("x1", "u1"))
