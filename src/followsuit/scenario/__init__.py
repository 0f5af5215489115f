"""The scenario format: one file per table, and the `Scenario` that turns them into a `System`."""
