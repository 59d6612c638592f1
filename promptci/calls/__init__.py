"""The only way to a provider: cache, then budget, then rate control and retry."""
