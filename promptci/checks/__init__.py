"""Ways to grade an answer. The checks are in `families/`; the other folders hold what they need."""
