"""One suite file, read into a description and then built into cases and contract results."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct

from promptci.checks.base import Setup
from promptci.checks.contracts.contract import check_contract, contract_name
from promptci.core.case import Case
from promptci.core.metrics import Scoring
from promptci.core.record import ContractResult
from promptci.suites.assertions import Assertions
from promptci.suites.cases import CaseBuilder
from promptci.suites.config import Config
from promptci.suites.description import Description
from promptci.suites.files import Files, Inputs
from promptci.suites.origins import Line
from promptci.suites.problem_log import ProblemLog
from promptci.suites.readers import reader_for
from promptci.suites.scoring import check_scoring
from promptci.suites.settings import SettingsResolver
from promptci.suites.targets import Targets
from promptci.suites.templates import Templates
from promptci.suites.unfilled import refuse_foreign_placeholders, refuse_idle_variables
from promptci.support.problems import Invalid
from promptci.support.strings import encodable
from promptci.workspace.workspace import Workspace


class Suite(Struct, frozen=True):
    cases: list[Case]
    contracts: list[ContractResult] = []
    notices: list[str] = []
    inputs: Inputs | None = None
    """The files that were read. None if the cases depend on more than those and the configuration, such as on code."""
    contract_names: list[str] = []
    """Known on the base too, whose contracts are not checked."""
    scoring: Scoring = Scoring()
    files_read: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Overrides:
    """What the command line changes in every suite."""

    model: str | None = None
    update_snapshots: bool = False


def read_suite(path: str, workspace: Workspace, config: Config, overrides: Overrides) -> Suite:
    """Raises `UsageError` with every problem in the suite."""
    log = ProblemLog()
    files = Files(workspace, path, log.notice)
    with log.raising_at_end(), log.catching(Line(encodable(path), 1)):
        description = reader_for(workspace.tree, path).read(path, files, log)
        with log.catching(description.origin):
            suite = _build(description, files, workspace, config, overrides, log)
    return suite


def _build(
    description: Description, files: Files, workspace: Workspace, config: Config, overrides: Overrides, log: ProblemLog
) -> Suite:
    path = files.suite
    templates = Templates(path, files.template, description.syntax)
    targets = Targets(workspace, files, templates, log.notice)
    resolver = SettingsResolver(templates, targets, config, overrides.model, log, description)
    assertions = Assertions(
        templates, lambda subject: Setup(workspace, path, subject, resolver.model, overrides.update_snapshots)
    )
    description = targets.programs.with_own_tests(description)
    cases = CaseBuilder(description, files, templates, resolver, assertions, log).build()
    if not log.count:  # A check that was refused may be the one that a limit names.
        for fault in check_scoring(description.scoring, cases):
            log.report(fault, description.origin)
    if cases and not description.rendered:
        with log.catching(description.origin):
            refuse_foreign_placeholders(cases, description.checks, description.syntax)
            if not assertions.reads_variables and not log.count:
                refuse_idle_variables(cases, templates.used_names, targets.used_code)
    results, names = [], []
    for contract in description.contracts:
        with suppress(Invalid):
            names.append(contract_name(contract.value))
        # A contract is about the code as it will be after the change, so those of a base commit are not checked.
        if workspace.tree.commit is None:
            with log.catching(contract.origin):
                results.append(check_contract(contract.value, workspace.tree, path))
    reusable = assertions.self_contained and not targets.used_code and not files.ran_code
    inputs = files.inputs if reusable else None
    return Suite(cases, results, list(log.notices), inputs, names, description.scoring, frozenset(files.inputs.digests))
