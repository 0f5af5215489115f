"""Runs of a network from many starts at once, forwards for costs and backwards for costates."""
