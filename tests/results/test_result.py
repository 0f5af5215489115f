import json

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from small_scenarios import Damper, decay, risky, short_arms

import followsuit as fs


def test_arrays_keep_every_axis_and_match_the_closed_form():
    result = fs.simulate(decay(agents=1, record_time=0.5))
    assert [type(a) for a in (result.time, result.states, result.inputs, result.leader)] == [np.ndarray] * 4
    assert (result.states.shape, result.inputs.shape, result.leader.shape) == ((1, 1, 7), (1, 1, 7), (1, 7))
    assert (result.state_labels, result.input_labels) == (["x"], ["u"])
    np.testing.assert_allclose(result.states, result.states[..., :1] * np.exp(-2 * result.time), atol=1e-5)
    assert json.loads(json.dumps(result.to_dict()))["metrics"]["rms_error"] == result.metrics["rms_error"]


def test_errors_take_offsets_off_and_follow_the_edges():
    chain = decay(agents=2).replace(graph=[[0, 1, 3.0], [1, 2, 0.5]], leader={"trajectory": ["sin(t)"]})
    result = fs.simulate(chain.set({"agents.offsets": [[1.0], [-2.0]]}))
    first, second, leader = result.states[0] - 1, result.states[1] + 2, np.sin(result.time)
    np.testing.assert_allclose(
        result.local_errors, [3 * (first - leader), 0.5 * (second - first)], atol=1e-12
    )
    np.testing.assert_allclose(result.tracking_errors, [first - leader, second - leader], atol=1e-12)
    np.testing.assert_allclose(result.inputs, -2 * result.local_errors, atol=1e-9)


def test_an_arm_tracks_its_angles_and_shows_its_law():
    result = fs.simulate(short_arms())
    assert result.tracking_errors.shape[:2] == (5, 2) and result.local_errors.shape[:2] == (5, 4)
    assert result.signals["surface"].shape == result.inputs.shape and "weights" in result.signals


def test_a_blow_up_carries_the_run_so_far():
    with pytest.raises(fs.DivergenceError) as raised:
        fs.simulate(risky().set({"agents.initial": [[4.0]]}))
    error = raised.value
    assert (error.agent, error.time) == (1, pytest.approx(np.log(2) / 2, abs=1e-2))
    assert error.result.time[-1] <= error.time and np.isfinite(error.result.states).all()
    assert str(error) in repr(error.result)


def test_pandas_has_a_row_for_each_agent_and_time():
    result = fs.simulate(decay(record_time=1.0).replace(controller=Damper()))
    frame = result.to_pandas()
    assert list(frame) == ["time", "agent", "x", "u", "leader_x", "e_x", "total_1"]
    second = frame[frame.agent == 2]
    assert second.time.tolist() == [0, 1, 2, 3] and second.x.tolist() == result.states[1, 0].tolist()


def test_plot_draws_on_the_given_axes_or_new_ones_and_never_shows(monkeypatch):
    matplotlib.use("agg")
    from matplotlib import pyplot

    monkeypatch.setattr(pyplot, "show", lambda: pytest.fail("show was called"))
    result, ax = fs.simulate(decay(record_time=0.1)), Figure().subplots()
    assert result.plot("u", ax=ax) is ax and not pyplot.get_fignums()
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], result.inputs[:, 0])
    assert result.plot().figure is pyplot.gcf()
    pyplot.close("all")
    with pytest.raises(fs.ScenarioError, match="Did you mean 'e_x'"):
        result.plot("ex")


def test_a_notebook_gets_the_summary_and_a_picture():
    html = fs.simulate(decay("<script>"))._repr_html_()
    assert "<table" in html and "<svg" in html and "<script>" not in html


def test_simulate_says_what_it_takes():
    with pytest.raises(TypeError, match="load"):
        fs.simulate("published-arms")
