"""Hold the values that a prompt offers to a type in the code."""
