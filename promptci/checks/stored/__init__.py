"""The files that promptci writes for users to commit: snapshots and ratings."""
