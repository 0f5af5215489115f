"""Arms from URDF and MJCF files. Only the tree, the inertias, the limits and the drives are read."""
