"""A whole network on this machine, with a process for each node."""
