"""The action's inputs, which the runner passes as `INPUT_*` strings."""

import difflib
import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, PlainValidator, TypeAdapter, ValidationError

from promptci.app.options import Options, parse_shard
from promptci.support.limits import MAX_DEPTH
from promptci.support.problems import Invalid, Problem, UsageError, suggest
from promptci.support.strings import encodable

ActionMode = Literal["auto", "compare", "run", "check", "drift", "comment"]

RESULTS = Path("promptci-results")
_MOST_SHARDS = 256  # The size of GitHub's largest matrix.


class ShardJob(NamedTuple):
    role: Literal["plan", "part", "merge"]
    number: int = 0
    total: int = 0


def _written_as(pattern: str, what: str, hint: str) -> BeforeValidator:
    """Pydantic converts the pattern's first group. Alone it is too lenient: it reads `500.000` as 500."""

    def check(text: str) -> str:
        if not (match := re.fullmatch(pattern, text)):
            raise Invalid(f"`{text}` is not {what}", hint)
        return match[1].replace(",", "")

    return BeforeValidator(check)


def _not_zero(number: float) -> float:
    if not number:
        raise Invalid("it cannot be 0", "leave it out to use the default")
    return number


def _key(text: str) -> str:
    if len(text.encode(errors="replace")) > 100 or not text.isprintable():
        raise Invalid("it has to be one short line", "use a name such as `billing`")
    return text


def _shard(text: str) -> ShardJob:
    if text == "merge":
        return ShardJob("merge")
    if not text.startswith("plan"):
        return ShardJob("part", *parse_shard(text))
    match = re.fullmatch(r"plan/([0-9]{1,3})", text)
    if not match or not 1 <= int(match[1]) <= _MOST_SHARDS:
        raise Invalid(f"`{text}` does not say how many shards", f"write plan/N with N from 1 to {_MOST_SHARDS}")
    return ShardJob("plan", total=int(match[1]))


_DECIMAL = r"((?:[0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE]-[0-9]+)?)"
_DECIMAL_FAULT = ("a number", "write it with a point, such as 2.5")
_WHOLE = r"([0-9]{1,15}|[0-9]{1,3}(?:[,_][0-9]{3}){1,4})"
_ANY_CASE = BeforeValidator(lambda text: encodable(text).lower())
_TrueOrFalse = Annotated[Literal["true", "false"], _ANY_CASE]

Flag = Annotated[bool, BeforeValidator(lambda text: _parse(_TrueOrFalse, text))]
Count = Annotated[int, _written_as(_WHOLE, "a whole number", "write digits, such as 500000")]
Seconds = Annotated[float, _written_as(_DECIMAL, *_DECIMAL_FAULT)]
Dollars = Annotated[float, _written_as(rf"\$?{_DECIMAL}", *_DECIMAL_FAULT)]
Percent = Annotated[float, _written_as(rf"{_DECIMAL}\s*%?", *_DECIMAL_FAULT)]


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Each field's type says how its input is parsed. An empty input takes its default."""

    github_token: str = ""
    paths: str = ""
    working_directory: Path = Path()
    mode: Annotated[ActionMode, _ANY_CASE] = "auto"
    model: str | None = None
    budget_tokens: Count | None = None
    budget_usd: Dollars | None = None
    max_cost_increase: Percent | None = None
    scope: Annotated[Literal["changed", "all"], _ANY_CASE] | None = None
    fail_on: Annotated[Literal["regression", "failure", "never"], _ANY_CASE] = "regression"
    require_pinned: Flag = True
    comment: Flag = True
    comment_key: Annotated[str, AfterValidator(_key)] = "default"
    junit_path: Path = RESULTS / "junit.xml"
    summary_path: Path = RESULTS / "summary.md"
    record_path: Path = RESULTS / "record.json"
    html_path: Path | None = None
    cache_dir: Path | None = None
    concurrency: Annotated[Count, AfterValidator(_not_zero)] | None = None
    timeout: Annotated[Seconds, AfterValidator(_not_zero)] | None = None
    accept_drift: Flag = False
    candidate: str | None = None
    shard: Annotated[ShardJob, PlainValidator(_shard)] | None = None
    lease: str = ""

    def options(self, workspace: Path) -> Options:
        folder = workspace / self.working_directory
        if not folder.is_dir():
            raise Invalid(f"input `working-directory`: there is no folder `{self.working_directory}`", "check the path")
        return Options(
            paths=tuple(Path(path) for line in self.paths.splitlines() for path in _paths_in(line.strip(), folder)),
            folder=folder,
            model=self.model,
            scope="all" if self.fail_on == "failure" else self.scope or "changed",
            budget_tokens=self.budget_tokens,
            budget_usd=self.budget_usd,
            max_cost_increase=self.max_cost_increase,
            concurrency=self.concurrency,
            timeout=self.timeout,
            cache_dir=self.cache_dir and workspace / self.cache_dir,
            require_pinned=self.require_pinned,
        )


_TYPES = {field.name.replace("_", "-"): field.type for field in fields(Inputs)}
INPUT_NAMES = list(_TYPES)


def read_inputs(environ: Mapping[str, str]) -> Inputs:
    """Raises `UsageError` with every bad input."""
    # A `run:` step sets INPUT_FAIL_ON, and the runner sets INPUT_FAIL-ON. The first sorts last, so it wins.
    variables = sorted(name for name in environ if name.startswith("INPUT_"))
    given = [(name.removeprefix("INPUT_").lower().replace("_", "-"), environ[name].strip()) for name in variables]
    values: dict[str, Any] = {"github_token": environ.get("GITHUB_TOKEN", "")}
    problems = []
    for name, text in given:
        if name not in INPUT_NAMES:
            # The runner only warns of a misspelt input, so refuse it here. Other names may be the workflow's own.
            if difflib.get_close_matches(name, INPUT_NAMES, cutoff=0.85):
                problems.append(Problem(f"there is no input `{name}`", suggest(name, INPUT_NAMES)))
        elif text:
            try:
                values[name.replace("-", "_")] = _parse(_TYPES[name], text)
            except Invalid as fault:
                problems.append(Problem(f"input `{name}`: {fault.message}", fault.hint))
    if problems:
        raise UsageError(*problems)
    return Inputs(**values)


def _parse(annotation: Any, text: str) -> Any:
    try:
        return TypeAdapter(annotation).validate_python(text)
    except ValidationError as error:  # Only a `Literal` can fail here: the other types raise `Invalid` first.
        choices = re.findall(r"'(\w+)'", error.errors()[0]["msg"])
        raise Invalid(f"`{text}` is not one of its values", suggest(text, choices)) from None


def _paths_in(line: str, folder: Path) -> list[str]:
    """A line is one path if that exists. Otherwise it is a list, whose patterns are expanded as a shell would."""
    if line and (folder / line).exists():
        return [line]
    words = re.findall(r"[^\s,]+", re.sub(r"(\*\*/)+", "**/", line))  # Each repeat would walk the folders again.
    if any(word.count("/") > MAX_DEPTH for word in words):
        raise Invalid(f"input `paths`: a pattern is more than {MAX_DEPTH} folders deep", "use `**` for any depth")
    return [path for word in words for path in sorted(glob.glob(word, root_dir=folder, recursive=True)) or [word]]
