"""One test, made into a case for each of its models."""

from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from promptci.checks.base import Subject
from promptci.checks.complete import COMPLETE
from promptci.core.case import Assertion, Case, Source
from promptci.core.request import Model
from promptci.suites.assertions import Assertions
from promptci.suites.files import Files
from promptci.suites.findings import Findings
from promptci.suites.recipe import Recipe, Recipes
from promptci.suites.rows import Row
from promptci.suites.schema import SuiteFile, TestEntry
from promptci.suites.targets import Targets
from promptci.suites.templates import Templates, holds_template
from promptci.support.problems import Invalid, KeyPath
from promptci.support.values import explain, under
from promptci.support.yaml_reader import Document

_NOT_IN_A_RECIPE = frozenset(("name", "description", "known_failure", "vars", "var_files", "checks"))
_NO_REASON = frozenset(("", "false", "no", "n", "off", "0", "none", "null", "n/a", "-"))


class Cases:
    def __init__(
        self,
        document: Document,
        suite: SuiteFile,
        files: Files,
        templates: Templates,
        recipes: Recipes,
        targets: Targets,
        assertions: Assertions,
        findings: Findings,
    ) -> None:
        self._document = document
        self._suite = suite
        self._files = files
        self._templates = templates
        self._recipes = recipes
        self._targets = targets
        self._assertions = assertions
        self._findings = findings
        self._names: set[str] = set()
        self.recipe, faults = recipes.extend(recipes.defaults(), suite, lambda at: self._locate(None, at))
        for fault in faults:
            findings.in_suite(fault)
        self._can_build = not findings.count

    def of(self, row: Row, default_name: str) -> list[Case]:
        """A test with a fault gives no case, and the fault goes to the findings."""
        try:
            test = TestEntry.model_validate(row.written)
            name = self._claim(default_name or str(test.name).strip())
            if test.vars and "assert" in test.vars:
                hint = "line it up with `vars:`" if row.at else "rename the column, and put the checks in the suite"
                raise Invalid("`assert` is under `vars`", hint, ("vars", "assert"))
            if not test.checks and not self._suite.checks:
                raise Invalid(f"the test `{name}` has no check", "add one under `assert:`")
        except (ValidationError, Invalid) as error:
            for fault in [error] if isinstance(error, Invalid) else explain(error, TestEntry):
                self._findings.in_test(fault, row)
            return []
        recipe, faults = self.recipe, list[Invalid]()
        if not _NOT_IN_A_RECIPE.issuperset(test.model_fields_set):
            recipe, faults = self._recipes.extend(recipe, test, lambda at: self._locate(row, at))
        for fault in faults:
            self._findings.in_test(fault, row)
        variables = (self._suite.vars or {}) | (test.vars or {})
        try:
            sources = recipe.sources + self._read_var_files(test, variables)
            if self._can_build and not faults:
                return self._build(row, test, name, recipe, variables, sources)
        except Invalid as fault:
            self._report_unbuilt(fault, row, test, name)
        self._check(row, test, name, variables, None, recipe)
        return []

    def _build(
        self,
        row: Row,
        test: TestEntry,
        name: str,
        recipe: Recipe,
        variables: dict[str, Any],
        sources: tuple[Source, ...],
    ) -> list[Case]:
        targets, found = self._targets.of(recipe, variables)
        sources += found
        if targets[0][0] is None and recipe.judge is None and recipe.models:
            recipe = replace(recipe, judge=recipe.models[0])  # A program has no model that could judge it.
        return [
            Case(
                suite=self._document.path,
                name=name,
                path=row.path,
                line=row.line,
                model=model,
                judge=recipe.judge,
                vars=variables,
                target=target,
                assertions=self._check(row, test, name, variables, Subject(name, model, variables, target), recipe),
                sources=sources,
                samples=recipe.samples,
                min_pass=recipe.min_pass,
                known_failure=_reason(test.known_failure),
            )
            for model, target in targets
        ]

    def _report_unbuilt(self, fault: Invalid, row: Row, test: TestEntry, name: str) -> None:
        """A fault with a key is in that setting, whoever wrote it. Any other is in what the test gave the templates."""
        if not fault.at:
            self._findings.in_test(fault, row, name)
        elif fault.at[0] in test.model_fields_set:
            self._findings.in_test(fault, row)
        else:
            self._findings.in_suite(fault)

    def _claim(self, name: str) -> str:
        if name in self._names:
            hint = "give each its own name; in a dataset, the column `name` names the test"
            raise Invalid(f"two tests are named `{name}`", hint, ("name",))
        self._names.add(name)
        return name

    def _read_var_files(self, test: TestEntry, variables: dict[str, Any]) -> tuple[Source, ...]:
        """Adds each file's text to `variables`. A test's own value wins over the suite's file."""
        if not self._suite.var_files and not test.var_files:
            return ()
        shared = {key: file for key, file in (self._suite.var_files or {}).items() if key not in (test.vars or {})}
        sources = []
        for key, file in (shared | (test.var_files or {})).items():
            written = self._templates.compile(file)(variables)
            with under("var_files", key):
                path = self._files.beside(written)
                variables[key] = self._files.text(path)
            sources.append(Source(f"variable {key}", path, 1, variables[key]))
        return tuple(sources)

    def _check(
        self, row: Row, test: TestEntry, name: str, variables: dict[str, Any], subject: Subject | None, recipe: Recipe
    ) -> tuple[Assertion, ...]:
        """Without a subject, the checks are only validated."""
        assertions: dict[str, Assertion] = {}
        allow_truncated = recipe.allow_truncated
        for owner in (self._suite, test):
            for index, written in enumerate(owner.checks or ()):
                try:
                    if subject is None:
                        self._assertions.validate(written, variables)
                        continue
                    assertion, allows_no_text = self._assertions.prepare(written, subject)
                    if assertion.side_calls:
                        _require_judge(assertion, recipe.judge or subject.model)
                except Invalid as fault:
                    placed = Invalid(fault.message, fault.hint, ("assert", index, *fault.at))
                    if owner is test:
                        self._findings.in_test(placed, row)
                    elif holds_template(written):
                        self._findings.in_test(placed, row, name, at=None if row.at is None else ())
                    else:
                        self._findings.in_suite(placed)
                else:
                    assertions[assertion.identity] = assertion
                    allow_truncated |= allows_no_text
        return (*assertions.values(),) if allow_truncated else (COMPLETE, *assertions.values())

    def _locate(self, row: Row | None, at: KeyPath) -> tuple[str, int]:
        if row and row.at is None:
            return row.path, row.line
        return self._document.path, self._document.position((*((row and row.at) or ()), *at))[0]


def _reason(known_failure: str | None) -> str | None:
    """A spreadsheet's column of yes and no must not excuse every row."""
    return None if known_failure is None or known_failure.strip().lower() in _NO_REASON else known_failure


def _require_judge(assertion: Assertion, judge: Model | None) -> None:
    if judge is None and any(call.model is None for call in assertion.side_calls):
        check = assertion.label.partition(":")[0]
        raise Invalid(f"`{check}` has no model to ask", "set `judge:` in the suite or in promptci.yaml")
