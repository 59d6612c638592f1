"""Find the Python in an answer, and run it in a sandbox."""
