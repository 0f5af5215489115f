import casadi as ca
import numpy as np
import pytest
from small_scenarios import Damper, decay, risky

import followsuit as fs


def test_the_least_cost_is_at_the_riccati_gain():
    tuning = fs.tune(
        decay(rate=1.0, duration=10.0).set({"controller.K": [[9.0]]}),
        metric="cost",
        limits={},
        runs=4,
        generations=15,
    )
    assert tuning.values["controller.K"] == [[pytest.approx(1 + np.sqrt(2), rel=0.02)]]
    assert tuning.improvement == pytest.approx((82 / 16) / (1 + np.sqrt(2)), rel=1e-3)
    assert (np.diff(tuning.history) <= 0).all()


def test_a_limit_binds_and_an_own_law_can_be_tuned():
    """The peak input is the gain times the start, and nothing is random, so no margin is kept."""
    scenario = decay(agents=1).set({"agents.initial": [[0.5]]}).replace(controller=Damper(1.0))
    tuning = fs.tune(
        scenario, {"gain": (0.1, 50)}, limits={"peak_input": 2.0}, runs=2, fresh=2, generations=25
    )
    assert 3.9 < tuning.scenario.get("controller.gain") <= 4.0 and tuning.holds


def test_the_outcome_is_measured_on_other_seeds_and_repeats(tmp_path):
    def tuned(threads):
        vary = {"plant.parameters.rate": fs.Uniform(-1, 1)}
        return fs.tune(decay(), "K", "cost", {}, runs=8, fresh=5, vary=vary, generations=4, threads=threads)

    tuning = tuned(1)
    assert tuning.after.values["simulation.seed"].tolist() == [8, 9, 10, 11, 12]
    np.testing.assert_equal(tuning.before.values, tuning.after.values)
    assert tuned(3).values == tuning.values
    reloaded = fs.load(tuning.scenario.save(tmp_path / "tuned.toml"), tuning.after.plan.changes(2))
    assert fs.simulate(reloaded).metrics["rms_error"] == tuning.after.metrics["rms_error"][2]


def test_it_finds_its_way_out_of_divergence():
    tuning = fs.tune(risky(), "K", "cost", {}, runs=16, generations=2)
    assert tuning.before.diverged.any() and not tuning.after.diverged.any()
    with pytest.raises(fs.ComputationError, match="diverged"):
        fs.tune(risky(), {"K": (0.1, 0.2)}, runs=32, generations=2)


def test_a_limit_that_cannot_be_met_is_reported():
    tuning = fs.tune(decay(), {"K": (1, 3)}, limits={"peak_input": 0.01}, runs=4, generations=2)
    assert not tuning.holds and "peak_input went over" in tuning.verdict()


def test_a_better_basin_far_from_the_start_is_found():
    class TwoHumps(Damper):
        def control(self, agent):
            decades = ca.log10(agent.parameters["gain"])
            return -(ca.exp(-8 * decades**2) + 3 * ca.exp(-8 * (decades - 2) ** 2)) * agent.error

    tuning = fs.tune(decay().replace(controller=TwoHumps(1.0)), "gain", limits={}, runs=2, generations=10)
    assert tuning.values["controller.gain"] == pytest.approx(100, rel=0.05)


def test_a_peak_is_kept_a_margin_under_its_limit_on_every_seed():
    scenario = decay(agents=1)
    starts = [abs(scenario.set({"simulation.seed": seed}).system.initial.item()) for seed in range(24)]
    tuning = fs.tune(scenario, "K", "cost", {"peak_input": 0.1}, runs=24, fresh=2, generations=25)
    assert 0.75 < tuning.values["controller.K"][0][0] * max(starts) / 0.1 < 0.81


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"options": ["plant.parameters.rate"]}, "lower and upper bound"),
        ({"options": {"K": (2, 1)}}, "the lower first"),
        ({"options": []}, "0 numbers"),
        ({"metric": "speed"}, "no metric"),
        ({"vary": {"K": fs.Within(0.1)}}, "both tuned and varied"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.tune(decay(), **options)


def one_start(**metrics):
    scenario = decay(agents=1, duration=10.0).set({"agents.initial": [[1.0]], "controller.K": [[9.0]]})
    return scenario.replace(metrics=metrics)


@pytest.mark.parametrize("shift", [1.0, 0.2])
def test_a_metric_that_is_or_becomes_negative_is_lowered(shift):
    """The integral of x² + u² is (1 + K²) / 2K, which is least at K = 1."""
    scenario = one_start(net={"integral": f"x^2 + u^2 - {shift}"})
    tuning = fs.tune(scenario, {"K": (0.5, 20)}, "net", {}, runs=1, fresh=1, generations=10)
    assert tuning.values["controller.K"] == [[pytest.approx(1, rel=0.02)]]
    assert tuning.improvement == (pytest.approx(9 / (10 - 82 / 18), rel=1e-3) if shift == 1 else np.inf)
    assert "fell from" in tuning.verdict()


def test_a_negative_limit_keeps_a_quantity_above_a_value():
    scenario = one_start(room={"max": "-(u + 5)"})
    tuning = fs.tune(scenario, {"K": (0.5, 20)}, "cost", {"room": -4.2}, runs=1, fresh=1, generations=15)
    assert 0.78 < tuning.values["controller.K"][0][0] <= 0.8 and tuning.holds


def test_an_own_maximum_keeps_its_limit_on_every_seed():
    scenario = decay(agents=1).replace(metrics={"push": {"max": "abs(u)"}})
    tuning = fs.tune(scenario, {"K": (0.1, 50)}, limits={"push": 3.0}, runs=16, fresh=16, generations=5)
    assert 2.0 < tuning.after.metrics["push"].max() <= 3.0 and "largest push" in str(tuning.summary())
    runs = fs.sweep(scenario, 16, limits={"push": 1.0})
    assert (runs.failed == (runs.metrics["peak_input"] > 1)).all() and 0 < runs.failure_rate < 1


@pytest.mark.parametrize("study", [fs.sweep, fs.tune])
def test_a_limit_on_saturation_needs_an_input_limit(study):
    with pytest.raises(fs.ScenarioError, match=r"no saturated_share.*plant\.input_limit"):
        study(decay(), runs=2, limits={"saturated_share": 0.1})
