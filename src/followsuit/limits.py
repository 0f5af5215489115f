"""The largest inputs accepted. docs/limits.md explains them."""

AGENTS = 1_000_000
EDGES = 10_000_000
PHASES = 100
SIGNALS = 200
"""States, or inputs, of one agent."""
STATES = 20_000_000
"""Of all agents together."""
GROUPS = 100
"""Sets of agents that differ in more than `plant.parameters`. Each has code of its own."""
FILE_BYTES = 256 * 2**20
CELLS = 50_000_000
"""Lines times columns of a CSV file."""
EXPRESSION_LENGTH = 20_000
EXPRESSION_DEPTH = 100
TABLE_DEPTH = 16
TICKS = 10**10
STORED = 5 * 10**8
"""Numbers in one result, or in flight between the agents: 4 GB."""
BRANCHES = 256
"""Paths through the `if` statements of a traced Python function."""
