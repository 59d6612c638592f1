"""One module for each command. Each exposes `command` and imports heavy parts only when it runs."""
