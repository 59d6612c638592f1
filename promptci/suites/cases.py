"""The builder: a description's tests, each made into a case for each of its models."""

from typing import Any

from promptci.checks.base import Subject
from promptci.checks.complete import COMPLETE
from promptci.checks.turn_checks import WHOLE_CONVERSATION, of_turn
from promptci.core.case import Assertion, Case, Source
from promptci.core.request import Model
from promptci.suites.assertions import Assertions
from promptci.suites.description import Description, Test
from promptci.suites.files import Files
from promptci.suites.origins import Line, blamed_on
from promptci.suites.problem_log import ProblemLog
from promptci.suites.settings import SettingsResolver
from promptci.suites.targets import Effective
from promptci.suites.templates import Templates, holds_template
from promptci.support.limits import MAX_CASES
from promptci.support.problems import Invalid
from promptci.targets.dialogue import Dialogue


class CaseBuilder:
    def __init__(
        self,
        suite: Description,
        files: Files,
        templates: Templates,
        resolver: SettingsResolver,
        assertions: Assertions,
        log: ProblemLog,
    ) -> None:
        self._suite = suite
        self._files = files
        self._templates = templates
        self._resolver = resolver
        self._assertions = assertions
        self._log = log
        self._names: set[str] = set()

    def build(self) -> list[Case]:
        """A test with a fault gives no case, and the fault goes to the log. Raises `Invalid` for the whole suite."""
        suite = self._suite
        shared = self._resolver.apply(suite.settings, self._resolver.defaults(suite.origin))
        too_many = Invalid(f"this suite has more than {MAX_CASES:,} cases", "split it into several suites")
        if suite.test_count * max(len(shared.models), 1) > MAX_CASES:
            raise too_many
        cases: list[Case] = []
        for test in suite.tests:
            cases += self._cases_of(test, shared)
            if len(cases) > MAX_CASES:
                raise too_many
        if not cases and not suite.contracts and not self._log.count:
            hint = "add at least one under `tests:`, or name a `tests_file`"
            raise Invalid("this suite has no tests", hint, ("tests",))
        # With `--model`, tests that differed only in their model are the same case.
        return list({(case.name, case.model_id): case for case in cases}.values()) if suite.rendered else cases

    def _cases_of(self, test: Test, shared: Effective) -> list[Case]:
        if test.name in self._names and not self._suite.rendered:
            hint = "give each its own name; in a dataset, the column `name` names the test"
            self._log.report(Invalid(f"two tests are named `{test.name}`", hint), test.origin.under("name"))
            return []
        self._names.add(test.name)
        settings = self._resolver.apply(test.settings, shared) if test.settings else shared
        may_lack_checks = self._suite.scoring.gate == "none" or self._suite.rendered
        if not (test.checks or self._suite.checks or any(settings.turn_checks) or may_lack_checks):
            self._log.report(Invalid(f"the test `{test.name}` has no check", "add one under `assert:`"), test.origin)
            return []
        variables = {**self._suite.vars, **(test.vars or {})}
        try:
            sources = settings.sources + self._read_var_files(test, variables)
            if settings.valid:
                return self._render(test, settings, variables, sources)
        except Invalid as fault:
            self._log.report(fault, test.origin, test.name)
        self._checks(test, settings, variables, None)
        return []

    def _render(
        self, test: Test, settings: Effective, variables: dict[str, Any], sources: tuple[Source, ...]
    ) -> list[Case]:
        targets, rendered_sources = settings.make_targets(settings, variables)
        sources += rendered_sources
        gate = "none" if self._suite.rendered and not test.checks else self._suite.scoring.gate
        judge = settings.judge
        if targets[0][0] is None and judge is None and settings.models:
            judge = settings.models[0]  # A program has no model of its own to judge its answers.
        return [
            Case(
                suite=self._files.suite,
                name=test.name,
                path=test.origin.path,
                line=test.origin.line,
                model=model,
                judge=judge,
                vars=variables,
                target=target,
                assertions=self._checks(test, settings, variables, Subject(test.name, model, variables, target), judge),
                sources=sources,
                samples=settings.samples,
                min_pass=settings.min_pass,
                known_failure=test.known_failure,
                gate="cases" if test.critical and gate == "metrics" else gate,
            )
            for model, target in targets
        ]

    def _read_var_files(self, test: Test, variables: dict[str, Any]) -> tuple[Source, ...]:
        """Adds each file's text to `variables`. A test's own value wins over the suite's file."""
        if not self._suite.var_files and not test.var_files:
            return ()
        shared = {key: file for key, file in self._suite.var_files.items() if key not in (test.vars or {})}
        sources = []
        for key, file in {**shared, **(test.var_files or {})}.items():
            written = self._templates.compile(file.value)(variables)
            with blamed_on(file.origin):
                path = self._files.beside(written)
                variables[key] = self._files.text(path)
            sources.append(Source(f"variable {key}", path, 1, variables[key]))
        return tuple(sources)

    def _checks(
        self,
        test: Test,
        settings: Effective,
        variables: dict[str, Any],
        subject: Subject | None,
        judge: Model | None = None,
    ) -> tuple[Assertion, ...]:
        """Without a subject, the checks are only validated."""
        assertions: dict[str, Assertion] = {}
        allow_truncated = settings.allow_truncated
        if subject and isinstance(subject.target, Dialogue):
            assertions[WHOLE_CONVERSATION.identity] = WHOLE_CONVERSATION
        for turn, checks in (*enumerate(settings.turn_checks), (None, self._suite.checks), (None, test.checks)):
            for check in checks:
                try:
                    if subject is None:
                        self._assertions.validate(check.value, variables)
                        continue
                    assertion, allows_no_text = self._assertions.prepare(check.value, subject)
                    if turn is not None:
                        assertion = of_turn(assertion, turn)
                        allows_no_text &= turn == len(settings.turn_checks) - 1
                    if assertion.side_calls:
                        _require_judge(assertion, judge or subject.model)
                    if assertions.get(assertion.identity, assertion).digest != assertion.digest:
                        raise Invalid(f"two checks are named `{assertion.label}`", "give each its own name", ("name",))
                except Invalid as fault:
                    if checks is test.checks or not holds_template(check.value):
                        self._log.report(fault, check.origin)
                    else:  # The suite's check may be sound, and this test's variables at fault.
                        self._log.report(fault, test.origin if type(test.origin) is Line else check.origin, test.name)
                else:
                    assertions[assertion.identity] = assertion
                    allow_truncated |= allows_no_text
        return (*assertions.values(),) if allow_truncated else (COMPLETE, *assertions.values())


def _require_judge(assertion: Assertion, judge: Model | None) -> None:
    if judge is None and any(call.model is None for call in assertion.side_calls):
        check = assertion.label.partition(":")[0]
        raise Invalid(f"`{check}` has no model to ask", "set `judge:` in the suite or in promptci.yaml")
