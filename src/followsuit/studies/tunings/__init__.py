"""Searches for a controller's options."""
