"""Closes the loop: joins graph, plants, leader and laws into one engine program and runs it."""
