"""Offline HTML pages, built from sections."""
