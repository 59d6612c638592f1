"""The work of the commands that the action has no part in. It is kept out of `commands/`, which `--help` imports."""
