"""The files of one side (base or head), and the means to run its code."""

import asyncio
import os
import posixpath
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import cached_property

from promptci.core.errors import Unanswered
from promptci.core.request import Endpoint
from promptci.support.digest import digest
from promptci.support.problems import Invalid, suggest
from promptci.support.redaction import Redactor
from promptci.support.tree import Tree, beside
from promptci.workspace.checkout import INSIDE, Checkout, check_out
from promptci.workspace.crashes import Crashes
from promptci.workspace.environment import without_our_keys, without_secrets
from promptci.workspace.imports import Imports
from promptci.workspace.watch import EveryFile, content_ids
from promptci.workspace.worker import CodeRaised, Function, Workers, split_reference


def slots_for_programs(concurrency: int | None) -> asyncio.Semaphore:
    """How many programs may run at once. Each is a process, so the limit is far below that for model calls."""
    most = min(4 * (os.cpu_count() or 1), 32)
    return asyncio.Semaphore(min(concurrency or most, most))


class Workspace:
    def __init__(
        self,
        tree: Tree,
        environ: Mapping[str, str],
        timeout: float,
        endpoints: Mapping[str, Endpoint] | None = None,
        require_pinned: bool = False,
        program_slots: asyncio.Semaphore | None = None,
        redactor: Redactor | None = None,
        log: Callable[[str], None] = lambda text: None,
        concurrency: int | None = None,
    ) -> None:
        self.tree = tree
        self.environ = environ
        self.timeout = timeout
        self.endpoints = endpoints or {}
        self.require_pinned = require_pinned
        """Whether this side's programs must name a pinned model version, and not an alias that can move."""
        self.program_slots = program_slots or slots_for_programs(None)
        self.concurrency = concurrency
        self.redactor = redactor or Redactor(environ)
        self.crashes = Crashes(tree, self.redactor, log)
        self._started = ExitStack()
        self._checkout: Checkout | None = None
        self._scratch = ExitStack()
        self._checking_out = threading.Lock()
        self.imports = Imports(tree)
        self._workers: dict[tuple[str, str], Workers] = {}
        self._functions: dict[tuple[str, str], Function] = {}

    @cached_property
    def content_ids(self) -> dict[str, str]:
        return content_ids(self.tree)

    @cached_property
    def every_file(self) -> EveryFile:
        return EveryFile(self.content_ids)

    @cached_property
    def program_environment(self) -> dict[str, str]:
        environ = self.checkout().environment(without_our_keys(self.environ, self.endpoints.values()))
        # The gateway for the program's model calls listens on 127.0.0.1, which a proxy could not reach.
        direct = ",".join(filter(None, (environ.get("no_proxy") or environ.get("NO_PROXY"), "127.0.0.1")))
        return environ | dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if direct.startswith("*,") else direct)

    def checkout(self) -> Checkout:
        """Where this side's code runs. The base is written out on first use. Raises `Invalid`."""
        with self._checking_out:
            if self._checkout is None:
                self._checkout = self._scratch.enter_context(check_out(self.tree))
            return self._checkout

    def function(self, suite: str, reference: str) -> Function:
        """The function that `suite` names as `file.py:name`. It runs in the suite's folder. Raises `Invalid`."""
        key = (posixpath.dirname(suite), reference)
        if key not in self._functions:
            self._functions[key] = self._find(suite, reference)
        return self._functions[key]

    def inline_python(self, suite: str) -> Function:
        """Takes the source of a module that defines `main`, and the arguments to call that with."""
        path = str(INSIDE / "promptci_inline.py")
        return Function(path, "run", "", self._pool(path, posixpath.dirname(suite)))

    def _pool(self, path: str, folder: str) -> Workers:
        if (path, folder) not in self._workers:
            environ = without_secrets(self.environ, self.endpoints.values())
            workers = Workers(path, folder, self.checkout, environ, self.timeout, self.crashes)
            self._workers[path, folder] = self._started.enter_context(closing(workers))
        return self._workers[path, folder]

    def _find(self, suite: str, reference: str) -> Function:
        file, name = split_reference(reference)
        path, folder = beside(suite, file), posixpath.dirname(suite)
        self.tree.read(path)
        function = Function(path, name, digest(name, self.imports.digest(path)), self._pool(path, folder))
        if self.tree.commit is None:  # Only head's code is imported now: the base's may never be needed.
            _require_loadable(function)
        return function

    def close(self) -> None:
        """End whatever was started for this side."""
        with self._scratch:
            self._started.close()


def _require_loadable(function: Function) -> None:
    try:
        others = function.workers.ask("names", function.name)
    except CodeRaised as error:
        raise Invalid(f"`{function.path}` cannot be imported: {error.summary}", error.hint or "mend the file") from None
    except Unanswered as error:
        raise Invalid(error.message, "importing the file must not wait or exit") from None
    if others is not None:
        hint = suggest(function.name, others) or "define it there"
        raise Invalid(f"`{function.path}` has no function or class `{function.name}`", hint)
