"""The calls that take a scenario and do one thing with it: simulate, learn, verify, replay or identify."""
