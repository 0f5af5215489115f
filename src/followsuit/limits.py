"""The largest inputs accepted. docs/limits.md explains them."""

AGENTS = 1_000_000
EDGES = 10_000_000
LEADERS = 16
NEARBY = 256
"""Others within 1.3 times the range of one agent."""
PHASES = 100
OUTAGES = 64
LINK_OVERRIDES = 10_000
SIGNALS = 200
"""States, or inputs, of one agent."""
STATES = 20_000_000
"""Of all agents together."""
GROUPS = 100
"""Sets of agents that differ in more than `plant.parameters`. Each has code of its own."""

FILE_BYTES = 256 * 2**20
TABLE_DEPTH = 16
CELLS = 50_000_000
"""Lines times columns of a CSV file."""
EXPRESSION_LENGTH = 20_000
EXPRESSION_DEPTH = 100
BRANCHES = 256
"""Paths through the `if` statements of a traced Python function."""
URDF_CHARACTERS = 20_000_000
LINKS = 2_000
JOINTS = 64
"""That move."""
CARRYING_ARMS = 16
WALKED_SECONDS = 3600
"""Of a carried object's path, that are checked before a run."""

TICKS = 10**10
STORED = 5 * 10**8
"""Numbers in one result, or in flight between the agents: 4 GB."""
GAME_STATES = 4000
"""Agents times states, for learning and verification."""
POLICY_SIGNALS = 120
"""Numbers that are relayed to one agent's policy."""
MARGIN_AGENTS = 1000
COUPLED_STATES = 2500
COUPLED_SIGNALS = 600
"""The states, and the inputs or messages, that may all affect each other in a loop with exact margins."""
LINEARISED_STATES = 5000
IDENTIFIED_JOINTS = 24
MODEL_NODES = 2000
IDENTIFIED_STATES = 16
IDENTIFIED_INPUTS = 8
IDENTIFIED_LOGS = 100
REGRESSORS = 10**8
"""Windows times the terms that a fit may choose from."""
FITTED_WEIGHTS = 20_000

METRICS = 100
COMPARED = 100
RUNS = 10_000_000
RANGE_STEPS = 1_000_000
TUNED_NUMBERS = 100

EXPORTED_AGENTS = 100
"""By one command. Each takes about a megabyte."""
LIVE_AGENTS = 32
LIVE_NUMBERS = 2 * 10**8
