"""Rigid-body mechanics of a tree of one-axis joints, on CasADi symbols."""
