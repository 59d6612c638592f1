"""One suite file, read into cases."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

import yaml
from msgspec import Struct
from pydantic import ValidationError

from promptci.case import Assertion, Case, Source
from promptci.checks.base import Setup, Subject
from promptci.checks.complete import COMPLETE
from promptci.checks.registry import make_assertion, parse_check
from promptci.digest import canonical_json, digest
from promptci.errors import Invalid, KeyPath, Problem, UsageError
from promptci.providers.endpoints import resolve_model
from promptci.providers.translate import build_request, unsupported_settings
from promptci.record import ContractResult
from promptci.request import Message, Model, Prompt
from promptci.suites.config import Config
from promptci.suites.schema import DEFAULT_MAX_TOKENS, Settings, SuiteFile, TestEntry
from promptci.suites.templates import Templates
from promptci.suites.yaml_reader import Document
from promptci.targets.prompt import PromptTarget
from promptci.targets.workspace import Workspace
from promptci.tree import beside, read_text
from promptci.values import explain

MAX_PROBLEMS = 50


class Suite(Struct, frozen=True):
    path: str
    cases: list[Case]
    contracts: list[ContractResult] = []
    notices: list[str] = []


@dataclass(frozen=True)
class Overrides:
    """What the command line changes in every suite."""

    model: str | None = None
    update_snapshots: bool = False


def read_suite(path: str, workspace: Workspace, config: Config, overrides: Overrides) -> Suite:
    """Raises `UsageError` with every problem in the file."""
    return _Reader(Document(path, read_text(workspace.tree, path)), workspace, config, overrides).read()


def _moved(fault: Invalid, *at: str | int) -> Invalid:
    return Invalid(fault.message, fault.hint, (*at, *fault.at))


class _Reader:
    def __init__(self, document: Document, workspace: Workspace, config: Config, overrides: Overrides) -> None:
        self._document = document
        self._workspace = workspace
        self._config = config
        self._overrides = overrides
        self._templates = Templates()
        self._problems: dict[Problem, None] = {}
        self._notices: dict[str, None] = {}
        self._assertions: dict[bytes, tuple[Assertion, bool]] = {}
        self._names: Counter[str] = Counter()
        self._resolve = cache(lambda model_id: resolve_model(model_id, config.endpoints))
        self._suite_source = cache(self._own_source)

    def read(self) -> Suite:
        try:
            self._suite = SuiteFile.model_validate(self._document.data or {})
        except ValidationError as error:
            raise UsageError(*map(self._document.problem, explain(error, SuiteFile))) from None
        if not self._suite.tests:
            self._report(Invalid("this suite has no tests", "add at least one under `tests:`", ("tests",)))
        cases: list[Case] = []
        for index, written in enumerate(self._suite.tests or ()):
            if len(self._problems) >= MAX_PROBLEMS:
                break
            try:
                cases += self._cases(TestEntry.model_validate(written), ("tests", index), written.line)
            except ValidationError as error:
                for fault in explain(error, TestEntry):
                    self._report(_moved(fault, "tests", index))
            except Invalid as fault:
                self._report(fault)
        if self._problems:
            raise UsageError(*self._problems)
        return Suite(self._document.path, cases, notices=list(self._notices))

    def _report(self, fault: Invalid) -> None:
        self._problems[self._document.problem(fault)] = None

    def _cases(self, test: TestEntry, at: KeyPath, line: int) -> list[Case]:
        suite = self._suite
        variables = (suite.vars or {}) | (test.vars or {})
        name = self._name(test, at)
        checks: list[tuple[Any, KeyPath]] = [
            (check, ("assert", index)) for index, check in enumerate(suite.checks or ())
        ]
        checks += [(check, (*at, "assert", index)) for index, check in enumerate(test.checks or ())]
        if "assert" in variables:
            raise Invalid("`assert` is under `vars`", "line it up with `vars:`", (*at, "vars", "assert"))
        if not checks:
            raise Invalid(f"the test `{name}` has no check", "add one under `assert:`", at)
        samples = test.samples or suite.samples or 1
        min_pass = test.min_pass or (None if test.samples else suite.min_pass) or samples
        if min_pass > samples:
            raise Invalid("`min_pass` is more than `samples`", "raise `samples`", (*at, "min_pass"))

        user, system = (self._source(role, test, at) for role in ("prompt", "system"))
        if user is None:
            raise Invalid(f"the test `{name}` has no prompt", "add `prompt:` or `prompt_file:`", at)
        params = _params(suite) | _params(test)
        try:
            prompt = Prompt(
                messages=(Message("user", self._templates.render(user.text, variables)),),
                system=self._templates.render(system.text, variables) if system else None,
                max_tokens=test.max_tokens or suite.max_tokens or DEFAULT_MAX_TOKENS,
                params=params,
            )
        except Invalid as fault:
            raise Invalid(f"{fault.message} in the test `{name}`", fault.hint, at) from None
        settings = self._settings_source(test) if test.max_tokens or _params(test) else self._suite_source("settings")
        judge = test.judge or suite.judge or self._config.judge
        allow_truncated = suite.allow_truncated if test.allow_truncated is None else test.allow_truncated

        cases = []
        for model in self._models(test, at):
            for setting in unsupported_settings(model, params) if params else ():
                self._notices[f"{model.id} takes no `{setting}`, so it is left out."] = None
            try:
                target = PromptTarget(prompt, build_request(model, prompt))
            except Invalid as fault:
                raise _moved(fault, *(at if test.params else ()), "params") from None
            cases.append(
                Case(
                    suite=self._document.path,
                    name=name,
                    path=self._document.path,
                    line=line,
                    model=model,
                    judge=self._model(judge, ("judge",)) if judge else None,
                    vars=variables,
                    target=target,
                    assertions=self._prepared(checks, Subject(name, model, variables, target), bool(allow_truncated)),
                    sources=tuple(source for source in (system, user, settings) if source),
                    samples=samples,
                    min_pass=min_pass,
                    known_failure=test.known_failure,
                )
            )
        return cases

    def _name(self, test: TestEntry, at: KeyPath) -> str:
        """An unnamed test is known by its content, never by its position."""
        name = test.name
        if not name:
            words = re.findall(r"\w+", " ".join(str(value)[:100] for value in (test.vars or {}).values()))
            name = f"{'_'.join(words)[:32].lower() or 'test'}_{digest(test.vars, test.prompt, test.prompt_file)[:6]}"
        self._names[name] += 1
        if self._names[name] == 1:
            return str(name)
        if test.name:
            raise Invalid(f"two tests are named `{name}`", "give each its own name", (*at, "name"))
        return f"{name}_{self._names[name]}"

    def _source(self, role: str, test: TestEntry, at: KeyPath) -> Source | None:
        if getattr(test, role) is None and getattr(test, f"{role}_file") is None:
            return self._suite_source(role)
        return self._own_source(role, test, at)

    def _own_source(self, role: str, owner: Settings | None = None, at: KeyPath = ()) -> Source | None:
        owner = owner or self._suite
        if role == "settings":
            return self._settings_source(owner)
        text, file = getattr(owner, role), getattr(owner, f"{role}_file")
        if text is not None and file is not None:
            raise Invalid(f"both `{role}` and `{role}_file` are set", "keep one", (*at, f"{role}_file"))
        if file is None:
            return None if text is None else Source(role, self._document.path, self._line(at), text)
        path = beside(self._document.path, file)
        try:
            return Source(role, path, 1, read_text(self._workspace.tree, path))
        except Invalid as fault:
            raise _moved(fault, *at, f"{role}_file") from None

    def _settings_source(self, owner: Settings) -> Source:
        settings = ({"max_tokens": owner.max_tokens} if owner.max_tokens else {}) | _params(owner)
        return Source("settings", self._document.path, 1, yaml.safe_dump(settings) if settings else "")

    def _line(self, at: KeyPath) -> int:
        block = self._document.data
        for step in at:
            block = block[step]
        return int(block.line)

    def _models(self, test: TestEntry, at: KeyPath) -> list[Model]:
        if self._overrides.model:
            return [self._resolve(self._overrides.model)]
        for owner, place in ((test, at), (self._suite, ())):
            if owner.model and owner.models:
                raise Invalid("both `model` and `models` are set", "keep one", (*place, "models"))
            if owner.models:
                return [self._model(model, (*place, "models")) for model in dict.fromkeys(owner.models)]
            if owner.model:
                return [self._model(owner.model, (*place, "model"))]
        if self._config.model:
            return [self._model(self._config.model, ())]
        raise Invalid("no model is set", "add `model:` to the suite or to promptci.yaml, or pass --model")

    def _model(self, model_id: str, at: KeyPath) -> Model:
        try:
            return self._resolve(model_id)
        except Invalid as fault:
            raise _moved(fault, *at) from None

    def _prepared(
        self, checks: list[tuple[Any, KeyPath]], subject: Subject, allow_truncated: bool
    ) -> tuple[Assertion, ...]:
        assertions: dict[str, Assertion] = {}
        for written, at in checks:
            try:
                assertion, allows_no_text = self._assertion(written, subject)
            except Invalid as fault:
                self._report(_moved(fault, *at))
            else:
                assertions[assertion.identity] = assertion
                allow_truncated |= allows_no_text
        return (*assertions.values(),) if allow_truncated else (COMPLETE, *assertions.values())

    def _assertion(self, written: Any, subject: Subject) -> tuple[Assertion, bool]:
        rendered = self._templates.render_data(written, subject.vars)
        key = canonical_json(rendered)
        if key in self._assertions:
            return self._assertions[key]
        check, negated = parse_check(rendered)
        setup = Setup(self._workspace, self._document.path, subject, self._resolve, self._overrides.update_snapshots)
        prepared = make_assertion(check, negated, setup), check.allows_no_text and not negated
        if not check.per_case:
            self._assertions[key] = prepared
        return prepared


def _params(settings: Settings) -> dict[str, Any]:
    temperature = {} if settings.temperature is None else {"temperature": settings.temperature}
    return temperature | (settings.params or {})
