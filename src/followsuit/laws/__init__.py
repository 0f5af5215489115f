"""Control laws, one a file, and their parts."""
