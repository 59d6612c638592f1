"""What all of the user's programs share: the files that identify them, and how their cases become targets."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.case import Calls, Source
from promptci.core.request import Request
from promptci.core.sample import Sample, Usage
from promptci.core.trace import Trace
from promptci.support.digest import canonical_json, digest
from promptci.support.problems import Invalid
from promptci.support.strings import encodable
from promptci.support.tree import beside
from promptci.support.values import as_typed, under
from promptci.targets.first_samples import FirstSamples
from promptci.targets.meter import Meter
from promptci.workspace.watch import link_targets, watched_files
from promptci.workspace.workspace import Workspace

DEFAULT_OUTPUT_CAP = 4096

_PYTHON = re.compile(r"python[\d.]*")
_IGNORES_ENVIRONMENT = re.compile(r"-[a-bd-lnp-zA-VY-Z]*[IE][a-zA-Z]*")


class Home(Struct, frozen=True):
    """The suite that a program belongs to, on one side, and what the suite says of it."""

    workspace: Workspace
    suite: str
    watch: Sequence[str] | None
    first_samples: FirstSamples | None
    """None if the suite accepts that the program's calls miss the gateway."""


class Program:
    """A subclass says how one answer is got."""

    key: ClassVar[str]
    """The suite's key for this kind of program."""

    def __init__(self, home: Home, arguments: Sequence[str], *settings: object) -> None:
        """`settings` is whatever else decides how it is run. Raises `Invalid`, placed at a key of the suite."""
        self.home, self.workspace, self.arguments = home, home.workspace, tuple(arguments)
        self.folder = posixpath.dirname(home.suite)
        self.source = Source(self.key, home.suite, 1, shlex.join(arguments))
        tree = self.workspace.tree
        self._named = {path for argument in arguments if (path := beside(home.suite, argument)) in tree.paths}
        self._identity = (self.folder, self.arguments, *settings)
        if home.watch is None:
            self.digest = digest(*self._identity, self.workspace.every_file.digest(home.suite))
            return
        with under("watch"):
            files = watched_files(tree, home.suite, home.watch) | self._named
        contents = sorted(
            (encodable(path), self.workspace.content_ids[path]) for path in files | link_targets(tree, files)
        )
        self.digest = digest(*self._identity, contents)

    @cached_property
    def lasting_identity(self) -> tuple[object, ...]:
        """With no `watch`, every commit changes `digest`, and a drift baseline would never be compared with."""
        if self.home.watch is not None:
            return (self.digest,)
        return (*self._identity, sorted(map(self.workspace.imports.digest, self._named)))

    def target(self, variables: Mapping[str, Any], max_tokens: int | None = None) -> "ProgramTarget":
        """`max_tokens` caps the requests that set no cap of their own."""
        cap = max_tokens or DEFAULT_OUTPUT_CAP
        target = ProgramTarget(self, variables, cap, digest(self.digest, variables, cap))
        if self.home.first_samples:
            self.home.first_samples.cases[target.digest] = partial(self.run, target)
        return target

    async def answer(self, target: "ProgramTarget", calls: Calls, index: int) -> Sample:
        if not self.home.first_samples:
            return await self.run(target, calls, index)
        return known_free(await self.home.first_samples.answer(target.digest, calls, index))

    async def run(self, target: "ProgramTarget", calls: Calls, index: int) -> Sample:
        """Raises `Unanswered`."""
        raise NotImplementedError

    def meter(self, calls: Calls, index: int, output_cap: int) -> Meter:
        first = self.home.first_samples
        return Meter(calls, index, output_cap, self.workspace, first.reach if first else lambda: None)


def known_free(sample: Sample) -> Sample:
    """For a program that is known to use the gateway: if it made no call, this case needed no model."""
    return replace(sample, usage=Usage(), usd=0.0) if sample.exchanges == () else sample


def check_arguments(arguments: Sequence[str], *at: str) -> None:
    """`at` is the key that holds them. Raises `Invalid`."""
    if not arguments or not arguments[0] or any("\0" in argument for argument in arguments):
        raise Invalid(f"`{at[-1]}` names no program", f"write `{at[-1]}: [python, app.py]`", at)
    for index, argument in enumerate(arguments):
        if "{{" in argument and "}}" in argument and len(argument.split()) <= 3:
            raise Invalid(f"`{at[-1]}` is not a template", "the program gets the test's vars as JSON", (*at, index))
    if _PYTHON.fullmatch(posixpath.basename(arguments[0])):
        for index, option in enumerate(arguments[1:], 1):
            if not option.startswith("-") or option in ("-c", "-m"):
                break
            if _IGNORES_ENVIRONMENT.fullmatch(option):
                message = f"with `{option}`, Python cannot be kept from importing the working tree on the base side"
                raise Invalid(message, "remove the option", (*at, index))


class ProgramTarget(Struct, frozen=True):
    program: Program
    variables: Mapping[str, Any]
    output_cap: int
    digest: str

    @property
    def lasting_digest(self) -> str:
        return digest(*self.program.lasting_identity, self.variables, self.output_cap)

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
        return await self.program.answer(self, calls, index)
