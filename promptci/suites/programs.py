"""From the description of a program to one that can be run."""

from msgspec.structs import replace

from promptci.suites import description
from promptci.suites.description import Description, Test, Written
from promptci.suites.origins import Line, blamed_on
from promptci.suites.templates import Templates
from promptci.support.digest import digest
from promptci.support.values import under
from promptci.targets.command import Command
from promptci.targets.first_samples import FirstSamples
from promptci.targets.function import Function
from promptci.targets.program import Home, Program
from promptci.targets.service import Service
from promptci.workspace.workspace import Workspace


class Programs:
    """One suite's. Tests that name the same program share it."""

    def __init__(self, workspace: Workspace, suite: str, templates: Templates) -> None:
        self._workspace, self._suite, self._templates = workspace, suite, templates
        self._first_samples = FirstSamples(on_base=workspace.tree.commit is not None)
        self._found: dict[str, Program] = {}

    def find(self, kind: description.Program) -> Program:
        """Raises `Invalid`, placed at a key of the program."""
        key = digest(type(kind).__name__, [getattr(kind, name) for name in kind.__struct_fields__ if name != "origin"])
        if key not in self._found:
            self._found[key] = self._make(kind)
        return self._found[key]

    def _make(self, kind: description.Program) -> Program:
        home = Home(self._workspace, self._suite, kind.watch, None if kind.unmetered else self._first_samples)
        match kind:
            case description.PythonProvider(reference):
                from promptci.targets.promptfoo import PythonProvider

                return PythonProvider(home, reference)
            case description.ExecProvider(arguments):
                from promptci.targets.promptfoo import ExecProvider

                return ExecProvider(home, arguments)
            case description.Command(arguments):
                return Command(home, arguments)
            case description.Function(reference):
                return Function(home, reference)
            case description.Service(arguments, http):
                from promptci.checks.json.path import compile_path

                with under("service", "answer"):
                    find_answer = compile_path(http.answer).find if http.answer else None
                return Service(home, arguments, http, self._templates.render_data, find_answer)
        from promptci.targets.test_runner import TestRunner

        assert isinstance(kind, description.TestCommand)
        return TestRunner(home, kind.arguments)

    def with_own_tests(self, suite: Description) -> Description:
        """A test runner says itself what the suite's tests are. Raises `Invalid`."""
        kind = suite.settings.target
        if not isinstance(kind, description.TestCommand):
            return suite
        from promptci.targets.test_runner import TestRunner

        with blamed_on(kind.origin):
            runner = self.find(kind)
        assert isinstance(runner, TestRunner)
        origin = kind.origin.under("test_command")
        passes = [Written("test_passes", origin)]
        tests = [
            Test(name=name, origin=Line(*place) if place else origin, vars={"test": name}, checks=passes)
            for name, place in runner.tests.items()
        ]
        return replace(suite, tests=tests, test_count=len(tests))
