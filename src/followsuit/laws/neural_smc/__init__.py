"""Distributed neural sliding mode for arms, and its parts."""

from followsuit.laws.neural_smc.law import NeuralSmc
from followsuit.laws.supervision import Status

__all__ = ["NeuralSmc", "Status"]
