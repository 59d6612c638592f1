"""The release number, kept apart so that any layer can read it."""

VERSION = "1.0.0"
