"""Make a Python process import the code of its own side (base or head), however the project is installed.

Python runs this file at start-up, because its folder is on PYTHONPATH. An editable install points at the
working tree, and a plain one holds a copy of it. Left alone, both sides would run the same code.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_SITE_FOLDERS = ("site-packages", "dist-packages")
_OUR_MODULES = ("promptci_pytest", "promptci_tickets", "promptci_worker")


def _under(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


class _Uncached(SourceFileLoader):
    """Uses no .pyc files. They would litter the working tree, and miss an edit made in the same second as the last."""

    def path_stats(self, path: str) -> Any:
        raise OSError


class OwnSideFinder:
    def __init__(self, working_tree: str, side: str, sources: list[str]) -> None:
        self._working_tree = working_tree
        self._side = side
        self._sources = sources
        prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
        self._pythons = [prefix for prefix in prefixes if not _under(working_tree, prefix)]
        self._installed: dict[str, dict[str, str]] = {}

    def relocate(self, path: str) -> str:
        """The side's own copy of a path in the working tree. Any other path stays as it is."""
        if self._side == self._working_tree or (self._is_library(path) and not os.path.islink(path)):
            return path
        real = os.path.realpath(path)
        if not _under(real, self._working_tree) or _under(real, self._side) or self._is_library(real):
            return path
        return self._side + real[len(self._working_tree) :]

    def _is_library(self, path: str) -> bool:
        return any(name in path for name in _SITE_FOLDERS) or any(_under(path, python) for python in self._pythons)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if path and all(map(self._is_library, path)):
            return None
        if name in _OUR_MODULES:
            return PathFinder.find_spec(name, [os.path.dirname(__file__)])
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None:
            return None
        places = list(spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else []))
        if places != (moved := [self.relocate(place) for place in places]):
            spec = self._find_moved(name, moved)
        elif path is None and places and (source := self._installed_from(name, os.path.dirname(places[0]))):
            spec = self._find_source(name, source, spec)
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r} in the base commit", name=name)
        if type(spec.loader) is SourceFileLoader and spec.origin and _under(spec.origin, self._side):
            spec.loader = spec.loader if self._is_library(spec.origin) else _Uncached(name, spec.origin)
        return spec

    def _find_moved(self, name: str, places: list[str]) -> ModuleSpec | None:
        from importlib.util import spec_from_file_location

        # A package's folder may have another name than the package, so try its exact file before searching by name.
        for file in (os.path.join(places[0], "__init__.py"), places[0]):
            if os.path.isfile(file):
                return spec_from_file_location(name, file)
        return PathFinder.find_spec(name, [os.path.dirname(place) for place in places]) or PathFinder.find_spec(
            name, self._sources
        )

    def _find_source(self, name: str, source: str, installed: ModuleSpec) -> ModuleSpec | None:
        """This side's source of a module that pip copied from `source` into site-packages."""
        project = self._side + source[len(self._working_tree) :]
        nearest_first = sorted(self._sources, key=lambda folder: not _under(folder, project))
        # Without the source, the installed copy will do for head, or if it came from a wheel file kept in the repo.
        may_stay = self._side == self._working_tree or not os.path.isdir(source)
        return PathFinder.find_spec(name, nearest_first) or (installed if may_stay else None)

    def _installed_from(self, name: str, site: str) -> str | None:
        """The place in the working tree that pip copied this top-level module from, if any."""
        if not site.endswith(_SITE_FOLDERS):
            return None
        if site not in self._installed:
            self._installed[site] = {}
            for entry in os.listdir(site):
                if entry.endswith(".dist-info") and os.path.exists(f"{site}/{entry}/direct_url.json"):
                    self._installed[site].update(self._copied_modules(f"{site}/{entry}"))
        return self._installed[site].get(name)

    def _copied_modules(self, info: str) -> dict[str, str]:
        import json
        from urllib.parse import unquote

        with open(f"{info}/direct_url.json", encoding="utf-8") as file:
            origin = json.load(file)
        if not origin["url"].startswith("file://") or origin.get("dir_info", {}).get("editable"):
            return {}
        source = os.path.realpath(unquote(origin["url"][len("file://") :]))
        if not _under(source, self._working_tree):
            return {}
        with open(f"{info}/RECORD", encoding="utf-8") as file:
            return {line.split(",")[0].split("/")[0].split(".")[0]: source for line in file}


def _install() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    working_tree, side, *sources = os.environ["PROMPTCI_SIDE"].split("\n")
    finder = OwnSideFinder(working_tree, side, sources)
    sys.path[:] = map(finder.relocate, sys.path)
    if any(_under(entry, side) and "__editable__" in entry for entry in sys.path):
        sys.path += sources  # In strict mode, setuptools links the modules into a build folder, which the base lacks.
    sys.meta_path.insert(0, finder)
    if os.environ.get("PROMPTCI_TICKETS"):
        __import__("promptci_tickets").install()
    if hidden := PathFinder.find_spec("sitecustomize"):  # The user's own sitecustomize, which this file shadows.
        from importlib.util import module_from_spec

        assert hidden.loader
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _install()
