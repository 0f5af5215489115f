import csv
import sqlite3

import numpy as np
import pytest
import scipy.stats
from small_scenarios import Damper, decay, risky, short_arms

import followsuit as fs


def test_with_nothing_but_runs_it_varies_the_seed():
    scenario = short_arms(**{"simulation.seed": 7})
    runs = fs.sweep(scenario, runs=11)
    assert runs.metrics["rms_error"].shape == (11,) and runs.metrics["cost"].shape == (5, 11)
    alone = [fs.simulate(scenario.set({"simulation.seed": 7 + k})).metrics["rms_error"] for k in range(11)]
    assert runs.metrics["rms_error"].tolist() == alone and len(set(alone)) == 11


CASES = {
    "arms": (short_arms, {"gain": [5.0, 20.0], "plant.masses": fs.Within(0.3), "surface": ["pd", "pid"]}),
    "continuous": (decay, {"plant.parameters.rate": fs.Uniform(-50, 1), "cost.R": [1.0, 2.0]}),
    "own law": (lambda: decay().replace(controller=Damper()), {"gain": fs.LogUniform(0.1, 100)}),
    "sizes": (decay, {"graph.agents": [2, 11], "simulation.duration": [1.0, 2.5]}),
    "links": (lambda: decay(duration=0.5), {"links.loss": [0.0, 0.3], "sensors.noise": fs.Uniform(0, 0.1)}),
}


@pytest.mark.parametrize("case", CASES)
def test_each_run_equals_the_run_alone_whatever_the_threads(case):
    scenario, vary = CASES[case]
    one = fs.sweep(scenario(), 9, vary, threads=1, curves=0)
    np.testing.assert_equal(fs.sweep(scenario(), 9, vary, threads=3, curves=5).metrics, one.metrics)
    for run in range(0, len(one), 3):
        alone = fs.simulate(one.scenario(run)).metrics
        for name, values in one.metrics.items():
            expected = np.atleast_1d(alone.get(name, np.inf))
            np.testing.assert_array_equal(np.atleast_1d(values[..., run])[: len(expected)], expected, name)


def test_divergence_is_counted_and_disturbs_no_other_run():
    runs = fs.sweep(risky(), runs=120)
    starts = np.array([runs.scenario(run).system.initial.item() for run in range(120)])
    np.testing.assert_array_equal(runs.diverged, starts > 2)
    blown = starts[runs.diverged]
    np.testing.assert_allclose(runs.failure_time[runs.diverged], np.log(blown / (blown - 2)) / 2, atol=1e-2)
    for run in np.flatnonzero(~runs.diverged)[:20]:
        assert runs.metrics["cost"][0, run] == fs.simulate(runs.scenario(run)).metrics["cost"][0]

    interval = scipy.stats.binomtest(len(blown), 120).proportion_ci()
    assert runs.failure_rate == len(blown) / 120 and runs.failure_interval() == pytest.approx(tuple(interval))
    assert np.isinf(runs.quantiles(shares=[0.5, 1.0])).tolist() == [False, True]
    assert runs.worst_run() == starts.argmax()
    with pytest.raises(fs.DivergenceError) as raised:
        fs.simulate(runs.worst())
    assert raised.value.time == runs.failure_time.min()


def test_limits_count_as_failures_and_the_worst_case_replays_from_its_file(tmp_path):
    runs = fs.sweep(decay(), 40, {"plant.parameters.rate": fs.Normal(0, 0.3)}, limits={"peak_input": 1.5})
    peaks = [2 * abs(runs.scenario(run).system.initial).max() for run in range(40)]
    np.testing.assert_array_equal(runs.failed, np.greater(peaks, 1.5))
    replayed = fs.simulate(fs.load(runs.worst().save(tmp_path / "worst.toml")))
    assert replayed.metrics["rms_error"] == runs.metrics["rms_error"][runs.failed].max()


def test_a_grid_matches_the_closed_form(tmp_path):
    scenario = decay(agents=1, tolerance=1e-10).set({"agents.initial": [[1.0]]})
    runs = fs.sweep(scenario, vary={"controller.K[0][0]": [1, 2, 4], "cost.R": np.array([1.0, 3.0])})
    K, R = runs.values["controller.K[0][0]"], runs.values["cost.R"]
    assert list(zip(K, R, strict=True)) == [(1, 1), (1, 3), (2, 1), (2, 3), (4, 1), (4, 3)]
    np.testing.assert_allclose(
        runs.totals("cost"), (1 + R * K**2) * (1 - np.exp(-6 * K)) / (2 * K), rtol=1e-5
    )
    runs.save_csv(tmp_path / "runs.csv")
    with (tmp_path / "runs.csv").open(newline="") as file:
        assert [float(row["cost"]) for row in csv.DictReader(file)] == runs.to_pandas().cost.tolist()


@pytest.mark.parametrize(
    ("way", "truth"),
    [
        (fs.Uniform(1, 3), scipy.stats.uniform(1, 2)),
        (fs.LogUniform(0.1, 10), scipy.stats.loguniform(0.1, 10)),
        (fs.Normal(5, 0.5), scipy.stats.norm(5, 0.5)),
        (fs.Within(0.25), scipy.stats.uniform(1.5, 1)),
    ],
)
def test_draws_follow_their_distribution(way, truth):
    draws = way.draw(np.random.default_rng(0), np.full(3000, 2.0))
    assert scipy.stats.kstest(draws, truth.cdf).pvalue > 0.01


def test_keys_and_their_numbers_are_drawn_independently():
    values = fs.sweep(
        short_arms(), 5, {"plant.masses": fs.Within(0.2), "plant.lengths": fs.Within(0.2)}
    ).values
    assert values["plant.masses"].shape == (2, 5)
    assert len(np.unique([values["plant.masses"], values["plant.lengths"]])) == 20


def test_it_says_when_the_seed_changes_nothing():
    assert "Every seed gave the same run" in fs.sweep(decay().set({"agents.initial": [[1]] * 3}), 4).verdict()
    assert "interval" in fs.sweep(decay(), 4).verdict()


def test_an_interrupted_sweep_resumes_and_can_be_extended(tmp_path):
    path, shares = tmp_path / "checkpoint", []

    def interrupt(doing, share):
        shares.append(share)
        if share > 0.2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fs.sweep(risky(), 600, checkpoint=path, threads=1, progress=interrupt)
    resumed, whole = fs.sweep(risky(), 700, checkpoint=path), fs.sweep(risky(), 700)
    assert round(shares[-1] * 600) <= resumed.resumed < 600
    for name in ("metrics", "failure_time", "curves"):
        np.testing.assert_equal(getattr(resumed, name), getattr(whole, name))
    assert fs.sweep(risky(), 10, checkpoint=path).resumed == 10


def test_a_checkpoint_never_serves_another_sweep(tmp_path):
    def resumed(scenario, **options):
        return fs.sweep(scenario, 3, checkpoint=tmp_path / "checkpoint", **options).resumed

    own = decay().replace(controller=Damper())
    assert [resumed(decay()), resumed(decay()), resumed(own), resumed(own)] == [0, 3, 0, 3]
    assert (
        resumed(decay(rate=0.1)) == resumed(decay(), seed=1) == resumed(own.set({"controller.gain": 3})) == 0
    )
    assert (
        resumed(decay(), vary={"cost.R": fs.Within(0.1)})
        == resumed(decay(), vary={"cost.R": fs.Within(0.2)})
        == 0
    )


def test_other_files_are_left_alone(tmp_path):
    (tmp_path / "notes").write_text("Not a database. " * 20)
    database = sqlite3.connect(tmp_path / "theirs")
    database.execute("CREATE TABLE runs (a)")
    database.close()
    for path in tmp_path / "notes", tmp_path / "theirs":
        before = path.read_bytes()
        with pytest.raises(fs.ScenarioError, match="checkpoint"):
            fs.sweep(decay(), 3, checkpoint=path)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs: It is 0"),
        ({"runs": 10**6, "vary": {"cost.R": range(1, 100)}}, "99,000,000 runs"),
        ({"threads": 0}, "threads"),
        ({"vary": {"cost.R": 2.0}}, "list of values"),
        ({"vary": {"cost.R": []}}, "list of values"),
        ({"vary": {"cost.S": [1]}}, "cost.S"),
        ({"vary": {"simulation.duration": [1, 2, -1]}}, r"Run 2 has .*duration = -1"),
        ({"vary": {"plant.kind": fs.Uniform(0, 1)}}, "not a number"),
        ({"limits": {"rms": 1}}, "no metric 'rms'"),
        ({"limits": {"rms_error": float("nan")}}, "Use a number"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.sweep(decay(), **options)


@pytest.mark.parametrize(
    "make", [lambda: fs.Uniform(2, 1), lambda: fs.LogUniform(0, 1), lambda: fs.Within(20)]
)
def test_impossible_distributions_are_refused(make):
    with pytest.raises(fs.ScenarioError, match="cannot be drawn"):
        make()
