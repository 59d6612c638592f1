"""The keys of promptci's own YAML suites. The docstrings are shown in editors."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf, PositiveInt, model_validator

from promptci.core.metrics import Gate
from promptci.suites.description import Syntax
from promptci.suites.tool_files import plain_tool
from promptci.suites.turns import Texts
from promptci.support.values import Json, JsonObject, Section, Strict, Text, typed


class ToolEntry(Strict):
    """A function that the model may call. promptci never runs it, but can say what it `returns`."""

    name: Text = Field(pattern=r"^[\w.-]+$")
    description: Text = ""
    parameters: JsonObject = {"type": "object", "properties": {}}
    """A JSON Schema for the arguments."""
    strict: bool = False
    """Have the provider hold the arguments to the schema."""
    input_examples: list[JsonObject] = []
    """Sample arguments. Only Anthropic's protocol has a field for them."""
    returns: Json = None
    """The result that the model is given when it calls the tool: text or data, with templates in it."""

    @model_validator(mode="before")
    @classmethod
    def _from_any_provider(cls, written: Any) -> Any:
        return plain_tool(written) if isinstance(written, dict) else written


class UserTurnEntry(Strict):
    """A message of the user. Plain text is short for this."""

    user: Text = Field(pattern=r"\S")
    """A template."""
    checks: list[Any] = Field([], alias="assert")
    """Checks on the reply to this turn."""


def _as_turn(written: Any) -> Any:
    return written if isinstance(written, dict) else {"user": written}


def _no_shell(written: Any) -> Any:
    if isinstance(written, str):
        raise ValueError("there is no shell, so write it as a list: `[python, app.py]`")
    return written


UserTurn = Annotated[UserTurnEntry, BeforeValidator(_as_turn, json_schema_input_type=UserTurnEntry | str)]
Arguments = Annotated[list[Text], BeforeValidator(_no_shell)]
UrlPath = Annotated[Text, AfterValidator(lambda path: "/" + path.removeprefix("/"))]


class ServiceEntry(Section):
    command: Arguments
    """What starts it. It must listen on the port in `PORT`, which `{port}` in an argument stands for too."""
    path: UrlPath = "/"
    """Where each case is sent, as a template."""
    method: Annotated[Literal["POST", "GET", "PUT", "PATCH"], BeforeValidator(lambda name: str(name).upper())] = "POST"
    body: Json = None
    """JSON data or text, with templates in it. The default is the test's vars, as JSON."""
    headers: dict[str, Text] | None = None
    """Each value is a template."""
    answer: Text | None = None
    """A JSONPath to the answer in the reply, such as `$.reply`. The default is the whole reply."""
    ready: UrlPath | None = None
    """A path that answers `GET` with a success once it is ready. By default, it is ready when it listens."""


class SharedKeys(Section):
    """What a suite sets for all its tests, and a test may override."""

    description: Text | None = None
    """A note for readers. It is not sent."""
    prompt: Text | None = None
    """The user's message, as a template."""
    prompt_file: Text | None = None
    """A file that holds the prompt: text, or turns in JSON, YAML or Prompty's form. Paths are relative to the suite."""
    messages: list[Any] | None = Field(None, min_length=1)
    """A conversation, in place of `prompt`."""
    turns: list[UserTurn] | None = Field(None, min_length=1)
    """Messages of the user, sent one after another with the model's real replies between, in place of `prompt`."""
    prompt_function: Text | None = None
    """`file.py:name`: a function that is given the vars and returns the prompt."""
    command: Arguments | None = None
    """A program and its arguments. It is given the vars as JSON, and prints the answer."""
    function: Text | None = None
    """`file.py:name`: a Python function that is given the vars and returns the answer."""
    service: ServiceEntry | None = None
    """A web service, which is started for each side and sent the vars."""
    test_command: Arguments | None = None
    """Your own test runner, which writes a JUnit file to `{junit}`. Each of its tests is a case."""
    watch: Texts | None = None
    """Globs for the files that can affect the program. The default is every file."""
    unmetered: bool | None = None
    """Accept that the program's model calls do not pass the gateway, and so are neither counted nor capped."""
    system: Text | None = None
    """The system prompt, as a template."""
    system_file: Text | None = None
    """A file that holds the system prompt."""
    raw: bool | None = None
    """Send the `prompt_file` and `system_file` beside this key as one text each, front matter and all."""
    images: Texts | None = None
    """Image files to send with the last user message."""
    tools: Any = None
    """A list of tools, or a JSON or YAML file that holds one or more."""
    tool_choice: Text | None = None
    """`auto`, `required`, `none` or a tool's name."""
    max_steps: PositiveInt | None = Field(None, le=100)
    """The most model calls for one turn of the user, where tools have `returns`. The default is 10."""
    output_schema: Annotated[Any, BeforeValidator(typed)] = None
    """A JSON Schema that the provider holds the answer to, or a file that holds one."""
    model: Text | None = None
    """`claude-*`, `gpt-*` or `provider/model`."""
    models: Texts | None = None
    """Run every test on each of these."""
    judge: Text | None = None
    """The model that grades. The default is the model under test."""
    max_tokens: PositiveInt | None = None
    """The cap on the answer, thinking included. The default is 1024."""
    temperature: float | None = Field(None, ge=0)
    """Left out for a model that takes none."""
    params: JsonObject | None = None
    """Further fields of the request, passed to the provider as written."""
    samples: PositiveInt | None = Field(None, le=100)
    """How many answers to grade for each case."""
    min_pass: PositiveInt | None = None
    """How many of those must pass. The default is all."""
    allow_truncated: bool | None = None
    """Grade an answer that is empty or cut off, where it would fail."""
    vars: dict[str, Any] | None = None
    """Values for the templates."""
    var_files: dict[str, Text] | None = None
    """Variables whose value is the text of a file."""
    checks: list[Any] | None = Field(None, alias="assert")
    """The checks. A suite's are added to every test."""


class TestEntry(SharedKeys):
    name: Text | None = None
    """Unique in the suite. It pairs the test with its other side."""
    known_failure: Text | None = Field(None, min_length=1)
    """Why this test is allowed to fail for now."""
    critical: bool | None = None
    """Under `gate: metrics`, this test blocks on its own when it breaks."""


class LimitEntry(Strict):
    min: float | None = None
    """The mean may not be taken below this."""
    max_drop: float | None = Field(None, ge=0)
    """A fall within this is accepted."""


class SuiteFile(SharedKeys):
    name: Text | None = None
    """A title for readers. Reports name a suite by its path."""
    tests: InstanceOf[list[Any]] | None = None
    tests_file: Texts | None = None
    """CSV, TSV, JSON, JSON Lines, YAML or Excel files, or globs. Each row is a test."""
    template: Syntax | None = None
    """`format` for prompts with Python's `{name}` placeholders. `jinja` also says that any `{name}` is plain text."""
    contracts: list[Any] | None = None
    """Values that a prompt offers and that code must accept. No model is called."""
    gate: Gate | None = None
    """What blocks: a case that breaks (`cases`, the default), a mean that falls (`metrics`), or `none`."""
    group_by: Texts | None = None
    """Columns or variables to break the metrics down by."""
    metrics: dict[str, LimitEntry] | None = None
    """Limits on `pass_rate`, and on each check that has a name or a score."""

    @model_validator(mode="before")
    @classmethod
    def _without_anchor_holders(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        return {key: value for key, value in written.items() if not key.startswith("x-")}
