"""The elementary functions, from operations that every IEEE 754 processor rounds alike."""
