"""What `neural-smc` does in place of following joint angles, when its arms carry an object."""
