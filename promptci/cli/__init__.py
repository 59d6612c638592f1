"""Parse arguments, wire the parts, choose the exit code."""
