"""Fits any plant to logs of its states and inputs, with fuzzy hyperbolic rules on top of known equations."""
