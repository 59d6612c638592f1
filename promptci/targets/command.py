"""The user's own program: vars in on standard input, the answer out on standard output."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from promptci.core.case import Calls, Source
from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.core.trace import Trace
from promptci.support.digest import canonical_json, digest
from promptci.support.problems import Invalid
from promptci.support.tree import Tree, beside
from promptci.support.values import as_typed, under
from promptci.workspace.watch import link_targets, watched_files
from promptci.workspace.workspace import Workspace

DEFAULT_OUTPUT_CAP = 4096

_PYTHON = re.compile(r"python[\d.]*")
_IGNORES_ENVIRONMENT = re.compile(r"-[a-bd-lnp-zA-VY-Z]*[IE][a-zA-Z]*")


class Program(Struct, frozen=True):
    workspace: Workspace
    folder: str
    arguments: tuple[str, ...]
    digest: str
    source: Source
    """The command line, for the prompt diff."""
    has_watch: bool

    def target(self, variables: Mapping[str, Any], max_tokens: int | None = None) -> "CommandTarget":
        """`max_tokens` caps the requests that set no cap of their own."""
        cap = max_tokens or DEFAULT_OUTPUT_CAP
        return CommandTarget(self, variables, cap, digest(self.digest, variables, cap))


def find_program(workspace: Workspace, suite: str, arguments: Sequence[str], watch: Sequence[str] | None) -> Program:
    """Raises `Invalid`, placed at `command` or `watch`."""
    _check_arguments(arguments)
    tree = workspace.tree
    with under("watch"):
        files = watched_files(tree, suite, watch)
    if watch is not None:
        files |= _named_files(tree, suite, arguments)
        files |= link_targets(tree, files)
    contents = sorted((path, workspace.content_ids[path]) for path in files)
    folder = posixpath.dirname(suite)
    source = Source("command", suite, 1, shlex.join(arguments))
    return Program(workspace, folder, tuple(arguments), digest(folder, arguments, contents), source, watch is not None)


def _named_files(tree: Tree, suite: str, arguments: Sequence[str]) -> set[str]:
    return {path for argument in arguments if (path := beside(suite, argument)) in tree.paths}


def _check_arguments(arguments: Sequence[str]) -> None:
    if not arguments or not arguments[0] or any("\0" in argument for argument in arguments):
        raise Invalid("`command` names no program", "write `command: [python, app.py]`", ("command",))
    for index, argument in enumerate(arguments):
        if "{{" in argument and "}}" in argument and len(argument.split()) <= 3:
            hint = "the program gets the test's vars as JSON on standard input"
            raise Invalid("`command` is not a template", hint, ("command", index))
    if _PYTHON.fullmatch(posixpath.basename(arguments[0])):
        for index, option in enumerate(arguments[1:], 1):
            if not option.startswith("-") or option in ("-c", "-m"):
                break
            if _IGNORES_ENVIRONMENT.fullmatch(option):
                message = f"with `{option}`, Python cannot be kept from importing the working tree on the base side"
                raise Invalid(message, "remove the option", ("command", index))


class CommandTarget(Struct, frozen=True):
    program: Program
    variables: Mapping[str, Any]
    output_cap: int
    digest: str

    @property
    def lasting_digest(self) -> str:
        """With no `watch`, every commit changes `digest`, and a drift baseline would never be compared with."""
        program, workspace = self.program, self.program.workspace
        if program.has_watch:
            return self.digest
        named = _named_files(workspace.tree, program.source.path, program.arguments)
        code = sorted(map(workspace.imports.digest, named))
        return digest(program.folder, program.arguments, code, self.variables, self.output_cap)

    @property
    def requests(self) -> tuple[Request, ...]:
        return ()

    @property
    def open_ended(self) -> bool:
        return True

    def trace(self, sample: Sample) -> Trace:
        return Trace(sample.exchanges or ())

    @property
    def question(self) -> str:
        values = ((name, as_typed(value)) for name, value in self.variables.items())
        return "\n".join(
            f"{name}: {value if isinstance(value, str) else canonical_json(value).decode()}" for name, value in values
        )

    async def answer(self, calls: Calls, index: int) -> Sample:
        # Imported here because it brings in the HTTP server.
        from promptci.targets.meter import Meter
        from promptci.targets.running import run_program

        program, workspace = self.program, self.program.workspace
        meter = Meter(calls, index, self.output_cap, workspace)
        async with workspace.program_slots:
            return await run_program(workspace, program.folder, program.arguments, self.variables, meter)
