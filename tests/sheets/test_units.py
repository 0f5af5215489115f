import math

import pytest

from followsuit import ScenarioError
from followsuit.sheets.reading import read_sheet
from followsuit.sheets.units import unit_factor


def factor(header):
    return unit_factor(read_sheet(f"{header}\n0,1\n", "key", "data.csv"), 1, "state")


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("x (\N{MICRO SIGN}m)", 1e-6),
        ("x [nm]", 1e-9),
        ("x (in)", 0.0254),
        ("v (knots)", 1852 / 3600),
        ("v (KM/H)", 1 / 3.6),
        ("v (m s⁻¹)", 1),
        ("v (ms^-1)", 1),
        ("a (ft/s²)", 0.3048),
        ("w (°/s)", math.pi / 180),
        ("torque (kN·m)", 1e3),
        ("torque (Nm)", 1),
        ("power (MW)", 1e6),
        ("power (mW)", 1e-3),
        ("flow (L/min)", 1e-3 / 60),
        ("rate (1/min)", 1 / 60),
        ("density (kg/m3)", 1),
        ("speed_km_h", 1 / 3.6),
        ("speedMph", 0.44704),
        ("x_um", 1e-6),
        ("x (-)", None),
        ("x_ref", None),
    ],
)
def test_a_unit_is_converted(title, expected):
    assert factor(f"time,{title}") == pytest.approx(expected)


@pytest.mark.parametrize(
    "header", ["t,x (furlongs)", "t,a (g)", "t,level (%)", "t,T (°F)", "t,x_nm", "t,x\ns,furlongs"]
)
def test_a_unit_that_is_unknown_or_ambiguous_is_refused(header):
    with pytest.raises(ScenarioError, match=r"Convert it|may be a unit"):
        factor(header)
