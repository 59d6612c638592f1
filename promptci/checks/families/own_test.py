"""The result of a test in a team's own runner."""

from promptci.checks.base import Finding, Grader, Rule, Setup
from promptci.core.sample import Sample
from promptci.support.problems import Invalid
from promptci.targets.program import ProgramTarget
from promptci.targets.test_runner import FAILED, TestRunner


class TestPasses(Rule):
    """The runner did not report the test as failed. Every test of a `test_command` has this check without asking.

    ```yaml
    - test_passes
    ```
    """

    name = "test_passes"
    negatable = False
    per_case = True

    def expectation(self) -> str:
        return "pass in its own runner"

    def prepare(self, setup: Setup) -> Grader:
        target = setup.subject.target
        if not (isinstance(target, ProgramTarget) and isinstance(target.program, TestRunner)):
            raise Invalid("`test_passes` needs a `test_command`", "remove it")
        return super().prepare(setup)

    def apply(self, sample: Sample) -> Finding:
        return Finding(not sample.text.startswith(FAILED), sample.text.removeprefix(FAILED).partition("\n")[0])
