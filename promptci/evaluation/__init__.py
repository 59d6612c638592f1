"""Pair base with head, plan, and sample until decided."""
