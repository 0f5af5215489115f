import numpy as np
import pytest
from matplotlib.figure import Figure
from small_scenarios import Damper, decay, risky, short_arms

import followsuit as fs


def test_kinds_settings_and_own_laws_meet_the_same_starts():
    scenario = decay(agents=1, tolerance=1e-10)
    entries = {"off": "none", "lqr": "lqr", "K=3": {"K": [[3.0]]}, "mine": Damper(0.5), "given": {}}
    comparison = fs.compare(scenario, entries, runs=3)
    squares = np.array([scenario.set({"simulation.seed": k}).system.initial.item() ** 2 for k in range(3)])
    for name, K in zip(entries, (1e-9, 1, 3, 0.5, 2), strict=True):
        cost = squares * (1 + K**2) * -np.expm1(-6 * K) / (2 * K)
        np.testing.assert_allclose(comparison.sweeps[name].totals("cost"), cost, rtol=1e-5)
        assert comparison.metrics[name]["cost"] == pytest.approx(np.median(cost), rel=1e-5)
    assert (1, 5) in comparison.summary().bold
    assert [line.get_label() for line in comparison.plot(ax=Figure().subplots()).lines] == list(entries)


def test_a_law_that_needs_ticks_gives_them_to_all():
    class Ticking(Damper):
        sampled = True

    results = fs.compare(decay(), [Ticking(), Damper(), Damper(1.0)]).results
    assert list(results) == ["Ticking", "Damper (2)", "Damper (3)"]
    assert [result.scenario.system.sample_time for result in results.values()] == [0.001] * 3


def test_another_kind_starts_from_its_defaults_and_the_same_kind_keeps_its_options():
    scenario = short_arms(**{"controller.surface": "pd", "controller.gain": 7.0})
    results = fs.compare(scenario, ["neural-smc-published", "neural-smc"]).results
    assert results["neural-smc-published"].scenario.get("controller.gain") == 7.0
    assert results["neural-smc"].scenario.to_dict()["tables"]["controller"] == {"kind": "neural-smc"}


def test_a_controller_that_diverges_is_a_row_like_any_other():
    scenario = risky().set({"agents.initial": [[1.0]]})
    comparison = fs.compare(scenario, {"=1+1": "none", "<script>": {}})
    assert [row[-1] for row in comparison.summary().rows] == [1, 0]
    assert comparison.results["=1+1"].failure.time == pytest.approx(1, abs=1e-2)
    assert comparison.to_dict()["controllers"]["=1+1"]["metrics"]["rms_error"] is None
    assert (
        "\n'=1+1,inf," in comparison.to_csv() and r"\textless{}script\textgreater{}" in comparison.to_latex()
    )
    assert "<script>" not in comparison.to_markdown() + comparison._repr_html_()


@pytest.mark.parametrize(
    ("entries", "message"),
    [([], "There are 0"), (["lqq"], "lqr"), ({"B": {"k": 1}}, "In 'B'"), ([Damper], "not a law")],
)
def test_bad_input_names_its_cause(entries, message):
    with pytest.raises(fs.ScenarioError, match=message):
        fs.compare(decay(), entries)


def test_only_a_clear_lead_is_bold_and_own_metrics_are_shown(tmp_path):
    scenario = decay().replace(metrics={"reach": {"max": "x"}})
    close = fs.compare(scenario, {"a": {"K": [[2.0]]}, "b": {"K": [[2.001]]}})
    assert not close.summary().bold and "No controller is clearly the best" in close.verdict()
    apart = fs.compare(scenario, {"slow": {"K": [[1.0]]}, "quick": {"K": [[2.0]]}}, runs=3)
    assert (apart.best("rms_error"), apart.best("peak_input"), apart.best("reach")) == ("quick", "slow", None)
    assert apart.summary().header[-1] == "reach"
    assert '"title":"reach"' in apart.write_report(tmp_path / "report.html").read_text(encoding="utf-8")
