"""Fits an arm's inertia, friction and a network for the rest to its angles and torques."""
