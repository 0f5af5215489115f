import casadi as ca
import numpy as np
import pytest

import followsuit as fs
from followsuit.engine.tape import SIMPLIFIED, Tape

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


def test_repeated_work_is_merged_in_an_expression_too_long_for_casadi_to_simplify():
    x = ca.SX.sym("x", SIMPLIFIED // 4)
    tape = Tape.of(ca.vertcat(ca.sin(x) + 2.5, ca.sin(x) * 3))
    assert sum(operation.code == ca.OP_SIN for operation in tape.operations) == x.numel()
    points = np.linspace(0, 1, x.numel())
    found = ca.Function("again", [x], [tape.rebuild(lambda *_: None)])(points).full().ravel()
    np.testing.assert_allclose(found, np.r_[np.sin(points) + 2.5, np.sin(points) * 3])
