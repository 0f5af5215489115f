"""Grids and Monte Carlo."""
