"""What a node drives: a robot, or a simulation that stands in for one."""
