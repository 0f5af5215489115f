"""An object that arms carry together: their grips, their shares of its load, and the check of its path."""
