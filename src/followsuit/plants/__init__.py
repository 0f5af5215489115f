"""The agents' dynamics, and the leader that they follow."""
