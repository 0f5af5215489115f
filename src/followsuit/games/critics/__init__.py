"""Fuzzy hyperbolic critics, and the feedback that follows from them."""
