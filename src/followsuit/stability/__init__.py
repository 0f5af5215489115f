"""How far a network is from losing its formation: its linearised loop, and its margins."""
