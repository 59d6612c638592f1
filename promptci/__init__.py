"""promptci has prompt changes reviewed like code."""
