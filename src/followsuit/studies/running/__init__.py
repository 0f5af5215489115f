"""What every study shares: which runs to make, where to make them, and what to keep of each."""
