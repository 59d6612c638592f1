"""A folder in which one side's code can run: the working tree, or a temporary checkout of the base commit."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from promptci.support.git import git, try_git
from promptci.support.tree import Tree

INSIDE = Path(__file__).parent / "inside"
"""The scripts that run inside the user's Python."""

# Untracked files that the base borrows from the working tree. Not build output such as `dist`: that is head's code.
_DEPENDENCY_NAMES = re.compile(
    r"node_modules|bower_components|vendor|deps|__pypackages__|_version\.py|\.(bundle|pixi|tox|nox|conda|env(\..*)?)"
)
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True)
class Checkout:
    working_tree: Path
    folder: Path
    """Where this side's files are. For the head, that is the working tree."""
    sources: tuple[str, ...]
    """The folders under `folder` in which a project's top-level Python packages may be, such as `src`."""
    shared: tuple[Path, ...] = ()
    """Installed dependencies in the working tree, such as `.venv`, that this side uses too."""

    def relocate(self, text: str) -> str:
        """In an argument or a variable's value, replace each path into the working tree by this side's copy of it."""

        def move(found: re.Match[str]) -> str:
            is_shared = any(Path(found[0]).is_relative_to(shared) for shared in self.shared)
            return found[0] if is_shared else f"{self.folder}{found[1] or ''}"

        # If the working tree is `/app`, this must not match in `/usr/app`, `/apple` or `http://app`.
        return re.sub(rf"(?<![\w.-])(?<!:/){re.escape(str(self.working_tree))}(/[^:\s]*|(?![\w.-]))", move, text)

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        own = {name: self.relocate(value) for name, value in environ.items()}
        # Fixes the order of sets, so that a prompt built from one comes out the same on both sides.
        own.setdefault("PYTHONHASHSEED", "0")
        own["PYTHONPATH"] = os.pathsep.join(filter(None, (str(INSIDE), own.get("PYTHONPATH"))))
        own["PROMPTCI_SIDE"] = "\n".join((str(self.working_tree), str(self.folder), *self.sources))
        if self.folder != self.working_tree:
            # Otherwise `uv run` would install the temporary checkout into the user's environment.
            own["UV_NO_SYNC"] = "1"
        return own


@contextmanager
def check_out(tree: Tree) -> Iterator[Checkout]:
    if tree.commit is None:
        yield Checkout(tree.root, tree.root, _sources(tree, tree.root))
        return
    # Outside the repo, where nothing that searches parent folders can find the head's files.
    with tempfile.TemporaryDirectory(prefix="promptci-base-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve() / (tree.root.name or "repo")
        _write_commit(tree.git_folder, tree.commit, tree.root, folder)
        checkout = Checkout(tree.root, folder, _sources(tree, folder), _dependencies(tree.root))
        for shared in checkout.shared:
            link = folder / shared.relative_to(tree.root)
            if link.parent.is_dir() and not os.path.lexists(link):
                _link_dependency(shared, link, checkout)
        yield checkout


def _write_commit(git_folder: Path, commit: str, working_tree: Path, folder: Path) -> None:
    """Unlike `git worktree`, this changes nothing in the repo and runs no hook."""
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as index:
        environ = {
            "GIT_DIR": git(git_folder, "rev-parse", "--absolute-git-dir"),
            "GIT_INDEX_FILE": f"{index}/index",
            "GIT_WORK_TREE": str(folder),
        }
        plain = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")
        git(folder, *plain, "read-tree", commit, environ=environ)
        git(folder, *plain, "checkout-index", "--all", environ=environ)
        entries = git(folder, *plain, "ls-files", "--stage", "-z", environ=environ)
    for pinned, path in re.findall(r"(?:^|\0)160000 (\w+) 0\t([^\0]+)", entries):
        submodule = working_tree / path
        if (submodule / ".git").exists() and try_git(submodule, "cat-file", "-e", pinned) is not None:
            _write_commit(submodule, pinned, submodule, folder / path)


def _sources(tree: Tree, folder: Path) -> tuple[str, ...]:
    projects = sorted({posixpath.dirname(path) for path in tree.paths if path.endswith(_PROJECT_FILES)})
    places = (folder / project / inner for project in projects for inner in ("src", "", "lib", "python"))
    return tuple(str(place) for place in places if place.is_dir())


def _dependencies(root: Path) -> tuple[Path, ...]:
    untracked = [root / path for path in git(root, "ls-files", "-z", "--others", "--directory").split("\0")[:-1]]
    return tuple(
        path
        for path in untracked
        if _DEPENDENCY_NAMES.fullmatch(path.name) or (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()
    )


def _link_dependency(original: Path, link: Path, checkout: Checkout) -> None:
    """npm links a workspace's own packages into `node_modules`. Those links must lead to the base's copies."""
    if original.is_dir() and (original.name in ("node_modules", ".bin") or original.name.startswith("@")):
        link.mkdir()
        for entry in original.iterdir():
            _link_dependency(entry, link / entry.name, checkout)
    else:
        link.symlink_to(checkout.relocate(os.path.realpath(original)))
