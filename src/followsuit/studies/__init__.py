"""Many runs: comparisons, sweeps and tuning, on threads or on a Dask cluster."""
