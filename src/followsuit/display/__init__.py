"""Figures and tables in one style, for reports, notebooks, terminals and papers."""
