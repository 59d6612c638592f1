"""Which files are suites. Another tool's tests cost money too, so they count only where they were surely meant to."""

from collections.abc import Sequence
from contextlib import suppress

from promptci.suites.readers import READERS, native, reader_for, skill
from promptci.support.problems import Invalid
from promptci.support.tree import Tree


def is_under(path: str, selected: str) -> bool:
    return selected in (".", path) or path.startswith(selected + "/")


def discover(tree: Tree, selection: Sequence[str], listed: Sequence[str] | None) -> list[str]:
    """The suites at or below the selected repo paths, or in the whole tree if none is selected.

    `listed` is `suites` in promptci.yaml. Without it, other tools' tests count in a folder that has no suite of ours.
    """
    found = {path for path in selection if path in tree.paths}
    named = [path for entry in listed or () for path in listed_suites(tree, entry)]
    for folder in set(selection or ["."]) - found:
        ours = own_suites(tree, folder) + [path for path in named if is_under(path, folder)]
        found.update(ours or (other_suites(tree, folder) if listed is None or folder != "." else ()))
    return sorted(found)


def own_suites(tree: Tree, folder: str = ".") -> list[str]:
    return [path for path in _files_in(tree, folder) if native.owns(tree, path)]


def other_suites(tree: Tree, folder: str = ".") -> list[str]:
    """The tests in other tools' formats, whether or not they count."""
    files = _files_in(tree, folder)
    return sorted({path for reader in READERS if reader is not native for path in files if reader.owns(tree, path)})


def is_another_tools(tree: Tree, path: str) -> bool:
    """For a file that is named, which may be a suite though no search would find it."""
    with suppress(Invalid):
        return path in tree.paths and reader_for(tree, path) is not native
    return False


def listed_suites(tree: Tree, entry: str) -> list[str]:
    """A file is a suite whatever it looks like. A folder or a glob gives the suites among its files."""
    if entry in tree.paths:
        return [skill.evals_for(tree, entry)]
    return [path for path in matching(tree, entry) if any(reader.owns(tree, path) for reader in READERS)]


def matching(tree: Tree, entry: str) -> list[str]:
    """The files that a path, a folder or a glob in promptci.yaml stands for."""
    return tree.glob(entry) + tree.glob("**" if entry == "." else f"{entry}/**")


def _files_in(tree: Tree, folder: str) -> list[str]:
    start = "" if folder == "." else f"{folder}/"
    return [path for path in tree.paths if path.startswith(start)]
