"""Which files are suites."""

from collections.abc import Sequence

from promptci.suites.readers import READERS
from promptci.support.tree import Tree


def is_under(path: str, selected: str) -> bool:
    return selected in (".", path) or path.startswith(selected + "/")


def discover(tree: Tree, selection: Sequence[str]) -> list[str]:
    """The suites at or below the selected repo paths, or in the whole tree if none is selected."""
    named = {path for path in selection if path in tree.paths}
    folders = tuple("" if path == "." else f"{path}/" for path in selection or ["."] if path not in named)
    candidates = [path for path in tree.paths if path.startswith(folders)]
    return sorted(named.union(path for reader in READERS for path in candidates if reader.owns(tree, path)))
