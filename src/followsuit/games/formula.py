"""Expressions as functions of arrays."""

from collections.abc import Sequence

import casadi as ca
from casadi import SX

from followsuit.engine.batch import Batch


def formula(inputs: Sequence[SX], outputs: Sequence[SX]) -> Batch:
    return Batch(ca.Function("formula", inputs, outputs))
