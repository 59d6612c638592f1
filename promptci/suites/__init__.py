"""Read a tree (a folder or a git commit) into cases."""
