"""One command a file, as a function with the file's name. Heavy imports stand inside that function."""
