"""Optimal consensus as a differential game: critics, ways to learn them, and the Nash gap."""
