"""Measures a network's feedback: costs, Nash gaps and the paper's bounds."""
