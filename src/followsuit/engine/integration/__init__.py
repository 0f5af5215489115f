"""Error-controlled integration, written in the engine's language, of equations that may jump."""
