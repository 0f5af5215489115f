"""What a run gives: labelled arrays, metrics, and their files."""
