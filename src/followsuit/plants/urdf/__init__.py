"""Arms from URDF files. Only the kinematic tree, the inertias and the limits are read."""
