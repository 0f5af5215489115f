"""Turns a plain NumPy function into CasADi expressions."""
