"""The action's inputs, which the runner passes as `INPUT_*` strings."""

import difflib
import glob
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple

from promptci.app.options import Options, parse_shard
from promptci.support.limits import MAX_DEPTH
from promptci.support.problems import Invalid, Problem, UsageError, suggest

ActionMode = Literal["auto", "compare", "run", "check", "drift", "comment"]

RESULTS = Path("promptci-results")
_MOST_SHARDS = 256  # The size of GitHub's largest matrix.


class ShardJob(NamedTuple):
    role: Literal["plan", "part", "merge"]
    number: int = 0
    total: int = 0


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """An empty input takes its default."""

    github_token: str = ""
    paths: str = ""
    working_directory: Path = Path()
    mode: ActionMode = "auto"
    model: str | None = None
    budget_tokens: int | None = None
    budget_usd: float | None = None
    max_cost_increase: float | None = None
    scope: Literal["changed", "all"] | None = None
    fail_on: Literal["regression", "failure", "never"] = "regression"
    require_pinned: bool = True
    comment: bool = True
    comment_key: str = "default"
    junit_path: Path = RESULTS / "junit.xml"
    summary_path: Path = RESULTS / "summary.md"
    record_path: Path = RESULTS / "record.json"
    html_path: Path | None = None
    cache_dir: Path | None = None
    concurrency: int | None = None
    timeout: float = Options.timeout
    accept_drift: bool = False
    candidate: str | None = None
    shard: ShardJob | None = None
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


INPUT_NAMES = [field.name.replace("_", "-") for field in fields(Inputs)]


def read_inputs(environ: Mapping[str, str]) -> Inputs:
    """Raises `UsageError` with every bad input."""
    # A `run:` step writes underscores, which sort last and so win over the hyphenated defaults.
    variables = sorted(name for name in environ if name.startswith("INPUT_"))
    given = [(name.removeprefix("INPUT_").lower().replace("_", "-"), environ[name].strip()) for name in variables]
    values: dict[str, Any] = {"github_token": environ.get("GITHUB_TOKEN", "")}
    problems = []
    for name, text in given:
        if name not in INPUT_NAMES:
            # The runner only warns of a misspelt input. Other `INPUT_` variables may be the workflow's own.
            if difflib.get_close_matches(name, INPUT_NAMES, cutoff=0.85):
                problems.append(Problem(f"there is no input `{name}`", suggest(name, INPUT_NAMES)))
        elif text:
            try:
                values[name.replace("-", "_")] = _PARSERS.get(name, str)(text)
            except Invalid as fault:
                problems.append(Problem(f"input `{name}`: {fault.message}", fault.hint))
    if problems:
        raise UsageError(*problems)
    return Inputs(**values)


def _paths_in(line: str, folder: Path) -> list[str]:
    """A line is one path if that exists. Otherwise it is a list, whose patterns are expanded as a shell would."""
    if line and (folder / line).exists():
        return [line]
    words = re.findall(r"[^\s,]+", re.sub(r"(\*\*/)+", "**/", line))  # Each repeat would walk the folders again.
    if any(word.count("/") > MAX_DEPTH for word in words):
        raise Invalid(f"input `paths`: a pattern is more than {MAX_DEPTH} folders deep", "use `**` for any depth")
    return [path for word in words for path in sorted(glob.glob(word, root_dir=folder, recursive=True)) or [word]]


def _choice(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise Invalid(f"`{text}` is not one of its values", suggest(text, choices))
        return text.lower()

    return parse


def _flag(text: str) -> bool:
    return _choice("true", "false")(text) == "true"


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}|[0-9]{1,3}([,_][0-9]{3}){1,4}", text):
        raise Invalid(f"`{text}` is not a whole number", "write digits, such as 500000")
    return int(text.replace(",", ""))


def _number(text: str) -> float:
    if not re.fullmatch(r"([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)([eE]-[0-9]+)?", text):
        raise Invalid(f"`{text}` is not a number", "write it with a point, such as 2.5")
    return float(text)


def _positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    def checked(text: str) -> float:
        if not (value := parse(text)):
            raise Invalid("it cannot be 0", "leave it out to use the default")
        return value

    return checked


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


_PARSERS: dict[str, Callable[[str], object]] = {
    "mode": _choice("auto", "compare", "run", "check", "drift", "comment"),
    "scope": _choice("changed", "all"),
    "fail-on": _choice("regression", "failure", "never"),
    "budget-tokens": _count,
    "budget-usd": lambda text: _number(text.removeprefix("$")),
    "max-cost-increase": lambda text: _number(text.removesuffix("%").strip()),
    "concurrency": _positive(_count),
    "timeout": _positive(_number),
    "comment-key": _key,
    "shard": _shard,
    **dict.fromkeys(["require-pinned", "comment", "accept-drift"], _flag),
    **dict.fromkeys(["working-directory", "cache-dir", "junit-path", "summary-path", "record-path", "html-path"], Path),
}
