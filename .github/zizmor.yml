rules:
  # The examples name releases, which readers can follow. Pin by hash in a repository that asks for it.
  unpinned-uses:
    config:
      policies:
        "*": ref-pin
