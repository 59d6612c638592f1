"""One side's files and code."""

from collections.abc import Mapping

from promptci.tree import Tree


class Workspace:
    def __init__(self, tree: Tree, environ: Mapping[str, str], timeout: float) -> None:
        self.tree = tree
        self.environ = environ
        self.timeout = timeout

    def close(self) -> None:
        """End whatever was started for this side."""
