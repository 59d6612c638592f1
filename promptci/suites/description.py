"""A suite in terms that belong to no file format: what every reader gives, and all that the builder sees.

Templates are not yet rendered, and models, code and checks are not yet looked up. Paths that are still to be opened
are relative to the suite.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from promptci.core.case import Source
from promptci.core.metrics import Scoring
from promptci.core.request import Endpoint, Model, Tool
from promptci.providers.endpoints import resolve_model
from promptci.suites.origins import Origin
from promptci.targets.service import Http

T = TypeVar("T", covariant=True)
Syntax = Literal["jinja", "format"]


class Written(Struct, Generic[T], frozen=True, gc=False):
    """A value, with the place where the suite sets it."""

    value: T
    origin: Origin
    file: str | None = None
    """The repo path of the file that holds the value, if the suite only names that file."""
    text: str | None = None
    """How the prompt diff shows a value that is not text itself."""

    def source(self, role: str) -> Source:
        path, line = (self.file, 1) if self.file else (self.origin.path, self.origin.line)
        return Source(role, path, line, str(self.value) if self.text is None else self.text)


class Call(Struct, frozen=True):
    """A tool call in an assistant's turn."""

    name: str
    arguments: dict[str, Any] = {}
    id: str = ""


class Turn(Struct, frozen=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    images: list[str] = []
    tool_calls: list[Call] = []
    tool_call_id: str = ""
    name: str = ""


class Script(Struct, frozen=True):
    """Stands for the turns that a template gives once it is rendered. See `scripts.py`."""

    template: str
    first_role: str
    """Of any text before the first turn."""
    file: str


class History(Struct, frozen=True):
    """Stands for the turns that a test's variable holds."""

    variable: str


class ToolWithResult(Tool, frozen=True):
    returns: Any = None
    """Text or data, with templates in it. With None, a call to the tool is the answer."""
    files: Mapping[str, Written[str]] = {}
    """In place of `returns`: the text that it gives for each value of its argument `path`."""


class Prompt(Struct, frozen=True):
    """One message of the user."""

    template: Written[str]


class Messages(Struct, frozen=True):
    turns: Written[Sequence[Turn | History | Script]]


class UserTurns(Struct, frozen=True):
    """Messages of the user, each sent once the model has replied to the last."""

    templates: Written[Sequence[str]]
    checks: Sequence[Sequence[Written[Any]]]
    """Each turn's own."""


class PromptFunction(Struct, frozen=True):
    reference: Written[str]
    """`file.py:name`."""


class Program(Struct, frozen=True, kw_only=True):
    """The user's own code, which chooses its own models."""

    origin: Origin
    """Of the mapping that holds its keys."""
    watch: tuple[str, ...] | None = None
    unmetered: bool = False


class Command(Program, frozen=True):
    arguments: tuple[str, ...]


class Function(Program, frozen=True):
    reference: str
    """`file.py:name`."""


class Service(Program, frozen=True):
    arguments: tuple[str, ...]
    http: Http


class TestCommand(Program, frozen=True):
    """It brings its own tests."""

    arguments: tuple[str, ...]


class PythonProvider(Function, frozen=True):
    """Called as promptfoo calls one."""


class ExecProvider(Command, frozen=True):
    """Run as promptfoo runs one."""


class Rendered(Struct, frozen=True):
    """A prompt that the reader has filled in for one test, because its format has templates of its own."""

    template: Written[str]
    content: Any
    """Stored turns to send to the model, or the variables of `program`, or text that is itself the answer."""
    program: Program | None = None
    sources: tuple[Source, ...] = ()
    """The other pieces that it was made from."""


TargetKind = Rendered | Prompt | Messages | UserTurns | PromptFunction | Program
"""What is under test. `Targets.prepare` has one branch for each."""


class Settings(Struct, frozen=True, kw_only=True):
    """What a suite sets for all its tests, or a test for itself. None means that the value is inherited."""

    target: TargetKind | None = None
    system: Written[str] | None = None
    images: list[str] | None = None
    tools: Written[tuple[ToolWithResult, ...]] | None = None
    tool_choice: Written[str] | None = None
    max_steps: int | None = None
    output_schema: Written[dict[str, Any]] | None = None
    max_tokens: Written[int] | None = None
    temperature: Written[float] | None = None
    params: Written[dict[str, Any]] | None = None
    models: Written[Sequence[str]] | None = None
    judge: Written[str] | None = None
    samples: int | None = None
    min_pass: Written[int] | None = None
    allow_truncated: bool | None = None
    incomplete: bool = False
    """The reader reported a bad setting and left it out. The rest is still checked, but gives no case."""


class Test(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    origin: Origin
    settings: Settings | None = None
    vars: Mapping[str, Any] | None = None
    var_files: Mapping[str, Written[str]] | None = None
    """Variables whose value is the text of a file. Each path is a template."""
    checks: Sequence[Written[Any]] = ()
    """Each in a form that `checks.registry.parse_check` takes, such as `{"contains": "{{ city }}"}`, or a `Check`."""
    known_failure: str | None = None
    critical: bool = False


class Description(Struct, frozen=True, kw_only=True):
    """One suite. Every test inherits its settings, variables and checks."""

    origin: Origin
    settings: Settings
    vars: Mapping[str, Any] = {}
    var_files: Mapping[str, Written[str]] = {}
    checks: Sequence[Written[Any]] = ()
    tests: Iterable[Test] = ()
    """Gone through once, and each is built before the next is taken, so a generator can free its memory as it goes."""
    test_count: int = 0
    """If the reader knows it, a suite with too many cases is refused before any is built."""
    syntax: Syntax | None = None
    """Of its prompts' placeholders. None is Jinja, with a check for placeholders of other kinds."""
    scoring: Scoring = Scoring()
    contracts: Sequence[Written[Any]] = ()
    """Each in the form that `checks.contracts.contract.check_contract` takes."""
    rendered: bool = False
    """Whether each test is one `Rendered` case. Tests may then share a name across models, and may have no check."""
    find_model: Callable[[str, Mapping[str, Endpoint]], Model] = resolve_model
    """For a format that spells models its own way."""
    judge: str | None = None
    """The format's default, where promptci.yaml names none."""
