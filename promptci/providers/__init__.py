"""One request through a provider's SDK, with its worst-case size and its price."""
