"""The ways in which a policy is found, improved and validated."""
