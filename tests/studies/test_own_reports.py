"""A law written in Python has no command, so its studies write their reports themselves."""

from small_scenarios import decay

import followsuit as fs


class Proportional(fs.Law):
    def __init__(self, gain=1.0):
        self.gain = gain

    def parameters(self, design):
        return {"gain": self.gain}

    def control(self, agent):
        return -agent.parameters["gain"] * agent.error


def test_a_sweep_and_a_tuning_write_reports(tmp_path):
    scenario = fs.Scenario(
        graph=[(0, 1)], plant=lambda x, u: u, leader={"state": [1.0]}, controller=Proportional()
    )
    runs = fs.sweep(scenario, 2, {"gain": [1.0, 2.0]})
    assert "Worst case" in runs.write_report(tmp_path / "sweep.html", "cost").read_text(encoding="utf-8")
    tuning = fs.tune(scenario, {"gain": (0.5, 2)}, runs=2, fresh=2, generations=1)
    assert "fresh seeds" in tuning.write_report(tmp_path / "tuning.html").read_text(encoding="utf-8")


def test_a_sweep_in_which_nothing_settles_says_so_and_draws_no_empty_histogram(tmp_path):
    runs = fs.sweep(decay(duration=0.1), runs=4)
    html = runs.write_report(tmp_path / "sweep.html").read_text(encoding="utf-8")
    assert "No run settled" in html and '"title":"Peak input"' in html and '"title":"Settling' not in html
