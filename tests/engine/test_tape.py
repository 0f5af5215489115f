import casadi as ca
import pytest

import followsuit as fs

TABLE = ca.interpolant("table", "linear", [[-1, 0, 1]], [-1, 0, 2])


@pytest.mark.parametrize(("function", "message"), [(TABLE, "interpolant.*pw_lin"), (ca.erfinv, "erfinv")])
def test_an_operation_that_cannot_be_compiled_is_refused_by_name(function, message):
    class Own(fs.Law):
        def control(self, agent):
            return -function(agent.error[0])

    with pytest.raises(fs.ScenarioError, match=message):
        fs.simulate(
            fs.Scenario(graph=[[0, 1]], plant=([[0.0]], [[1.0]]), leader={"state": [0.0]}, controller=Own())
        )
