"""One suite file, read into cases and contract results."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from msgspec import Struct
from pydantic import ValidationError

from promptci.checks.base import Setup
from promptci.checks.contracts.contract import check_contract, contract_name
from promptci.core.case import Case
from promptci.core.record import ContractResult
from promptci.suites.assertions import Assertions
from promptci.suites.cases import Cases
from promptci.suites.config import Config
from promptci.suites.files import Files, Inputs
from promptci.suites.findings import Findings
from promptci.suites.names import default_names
from promptci.suites.recipe import Recipe, Recipes
from promptci.suites.rows import Row, read_dataset
from promptci.suites.schema import SuiteFile, TestEntry
from promptci.suites.targets import Targets
from promptci.suites.templates import Templates, mentioned_variables
from promptci.support.limits import MAX_CASES
from promptci.support.problems import Invalid, UsageError
from promptci.support.tree import Tree
from promptci.support.values import explain
from promptci.support.yaml_reader import Document
from promptci.workspace.workspace import Workspace


class Suite(Struct, frozen=True):
    cases: list[Case]
    contracts: list[ContractResult] = []
    notices: list[str] = []
    inputs: Inputs | None = None
    """Set if these and the configuration alone settle the cases."""
    contract_names: list[str] = []
    """Known on the base too, whose contracts are not checked."""


@dataclass(frozen=True)
class Overrides:
    """What the command line changes in every suite."""

    model: str | None = None
    update_snapshots: bool = False


def read_suite(path: str, workspace: Workspace, config: Config, overrides: Overrides) -> Suite:
    """Raises `UsageError` with every problem in the suite."""
    files = Files(workspace.tree, path)
    document = Document(path, files.text_once(path))
    findings = Findings(document)
    suite = _validate(document, findings)
    templates = Templates(path, files.template)
    recipes = Recipes(workspace, files, templates, config, overrides.model)
    assertions = Assertions(
        templates, lambda subject: Setup(workspace, path, subject, recipes.resolve, overrides.update_snapshots)
    )
    targets = Targets(files, templates, findings.notice)
    with findings.gathering():
        maker = Cases(document, suite, files, templates, recipes, targets, assertions, findings)
        rows = deque(islice(_rows(document, suite, maker.recipe, files, findings), MAX_CASES + 1))
        if not rows and not suite.contracts and not findings.count:
            hint = "add at least one under `tests:`, or name a `tests_file`"
            findings.in_suite(Invalid("this suite has no tests", hint, ("tests",)))
        cases = _cases(rows, maker, document)
        # A contract is about the code as it will be, so the base's are not needed.
        contracts = list(_contracts(suite, workspace.tree, path, findings)) if workspace.tree.commit is None else []
    settled = assertions.self_contained and not targets.used_code
    return Suite(cases, contracts, list(findings.notices), files.inputs if settled else None, _contract_names(suite))


def _cases(rows: deque[Row], maker: Cases, document: Document) -> list[Case]:
    """Uses up the rows: as it was parsed, a test takes more memory than its cases do."""
    too_many = Invalid(f"this suite has more than {MAX_CASES:,} cases", "split it into several suites")
    if len(rows) * max(len(maker.recipe.models), 1) > MAX_CASES:
        raise too_many
    cases: list[Case] = []
    for name in default_names([row.written for row in rows]):
        cases += maker.of(row := rows.popleft(), name)
        if len(cases) > MAX_CASES:
            raise too_many
        if row.at:
            document.data["tests"][row.at[1]] = None
    return cases


def _validate(document: Document, findings: Findings) -> SuiteFile:
    data = document.data or {}
    if not isinstance(data, dict):
        raise Invalid("this is not a suite", "a suite is a YAML mapping with keys such as `prompt:` and `tests:`")
    try:
        return SuiteFile.model_validate(data)
    except ValidationError as error:
        for fault in explain(error, SuiteFile):
            findings.in_suite(fault)
    # The tests cannot be built, but their own keys can still be checked.
    tests: Any = data.get("tests")
    for index, written in enumerate(tests if isinstance(tests, list) else ()):
        try:
            TestEntry.model_validate(written)
        except ValidationError as error:
            for fault in explain(error, TestEntry):
                findings.in_suite(fault, ("tests", index))
    raise findings.error()


def _rows(document: Document, suite: SuiteFile, recipe: Recipe, files: Files, findings: Findings) -> Iterator[Row]:
    for index, written in enumerate(suite.tests or ()):
        yield Row(written, document.path, document.position(("tests", index))[0], ("tests", index))
    if not suite.tests_file:
        return
    wanted = mentioned_variables("\n".join([document.text, *(source.text for source in recipe.sources)]))
    seen = set()
    for index, pattern in enumerate(suite.tests_file):
        try:
            for path in files.matching(files.beside(pattern)):
                if path not in seen:
                    seen.add(path)
                    yield from read_dataset(path, files, wanted, findings.notice)
        except Invalid as fault:
            findings.in_suite(fault, ("tests_file", index))
        except UsageError as error:
            findings.add(error.problems[0])


def _contracts(suite: SuiteFile, tree: Tree, path: str, findings: Findings) -> Iterator[ContractResult]:
    for index, written in enumerate(suite.contracts or ()):
        try:
            yield check_contract(written, tree, path)
        except Invalid as fault:
            findings.in_suite(fault, ("contracts", index))


def _contract_names(suite: SuiteFile) -> list[str]:
    names = []
    for written in suite.contracts or ():
        with suppress(Invalid):
            names.append(contract_name(written))
    return names
