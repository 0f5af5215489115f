"""Several controllers on one scenario."""
