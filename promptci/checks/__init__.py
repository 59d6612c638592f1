"""Ways to grade an answer: one registry, one family a file."""
