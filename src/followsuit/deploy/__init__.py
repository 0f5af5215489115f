"""One agent's controller outside the simulator: as a Python call, as C, and as a process on a network."""
