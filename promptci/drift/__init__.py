"""Today's answers against a stored baseline."""
