"""Plumbing that knows nothing of prompts: git, file trees, digests, stored formats, redaction, parsing."""
