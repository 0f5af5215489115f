"""Optimal consensus as a differential game: critics, ways to learn them, and the gap to a Nash equilibrium."""
