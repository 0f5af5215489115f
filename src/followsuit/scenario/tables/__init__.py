"""The tables of a scenario file, each with what builds its object."""
