"""The linear-quadratic regulator about the leader's motion."""

from followsuit.laws.lqr.law import Lqr

__all__ = ["Lqr"]
