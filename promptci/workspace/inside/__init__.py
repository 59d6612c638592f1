"""Scripts that run inside the user's Python, which may be older than ours. They use the standard library alone."""
