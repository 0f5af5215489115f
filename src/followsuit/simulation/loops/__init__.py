"""The time loops and their parts, each of which adds its fields and statements to one program."""
