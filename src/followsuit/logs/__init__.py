"""Signals over time, from CSV files and ROS bags: which column holds each, and its samples in SI units."""
