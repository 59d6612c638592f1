"""From options and a repo to a plan: find the suites, read the sides and pair them. It calls no model."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from difflib import get_close_matches
from pathlib import Path

from msgspec.structs import replace

from promptci.app.env_files import dotenvs_above
from promptci.app.options import Options
from promptci.app.pinning import review_models
from promptci.app.repository import find_root
from promptci.core.record import Mode, Revision
from promptci.evaluation.keyword import case_matcher
from promptci.evaluation.pairing import Pair, pair_cases
from promptci.evaluation.plan import Plan
from promptci.evaluation.shards import take_shard
from promptci.providers.endpoints import built_in_endpoints, resolve_model
from promptci.suites.config import Config, load_config
from promptci.suites.discovery import discover, is_under
from promptci.suites.moves import find_moves
from promptci.suites.project import Project, load_project
from promptci.suites.suite import Overrides
from promptci.support.git import try_git
from promptci.support.problems import Invalid, Place, Problem, UsageError
from promptci.support.redaction import Redactor
from promptci.support.tree import Tree
from promptci.support.trees import CommitTree, FolderTree
from promptci.workspace.workspace import Workspace, slots_for_programs

_SUITE_HINT = "a suite is a file named *.promptci.yaml; `promptci init` writes one"


class Planner(ExitStack):
    """Leaving the `with` block ends all that it started."""

    def __init__(self, options: Options, environ: Mapping[str, str]) -> None:
        super().__init__()
        self.options = options
        self.environ = environ
        self.root, self.selection = find_root(options)
        self.tree = FolderTree(self.root)
        self.redactor = Redactor(environ)
        self.config = self._load_config(self.tree)
        self._program_slots = slots_for_programs(options.concurrency)
        self.terms = self.config
        """Whose budget and prices hold: the base's in a comparison, so that a change cannot raise its own."""

    def plan_head(self, mode: Mode = "run") -> Plan:
        """The working tree alone."""
        paths = discover(self.tree, self.selection)
        self._require_suites(paths)
        head = self.load_head(paths)
        return self._own_part(self._plan(mode, head, [Pair(None, case) for case in head.cases]))

    def plan_compare(self, base: Revision, head_name: Revision, git_folder: Path | None = None) -> Plan:
        assert base.commit is not None
        tree = self.enter_context(closing(CommitTree(self.root, base.commit, git_folder)))
        head_paths, base_paths = discover(self.tree, self.selection), discover(tree, self.selection)
        self._require_suites([*head_paths, *base_paths])
        self._refuse_paths_left_behind(tree, head_paths, base_paths)
        lost = [path for path in base_paths if path not in head_paths and path in self.tree.paths]
        head = self.load_head(head_paths, [_no_longer_a_suite(path) for path in lost])

        new = [path for path in head_paths if path not in tree.paths]
        # A new suite may have moved here from outside the selection.
        anywhere = discover(tree, ()) if new and self.selection else base_paths
        gone = [path for path in anywhere if path not in self.tree.paths]
        moves = find_moves(tree, gone, self.tree, new)
        base_paths += [path for path in moves.values() if path not in base_paths]
        before, notices = self._load_base(tree, base_paths, head)

        pairs = pair_cases(before.cases, head.cases, moves)
        surviving = {pair.base.suite for pair in pairs if pair.base and pair.head}.union(head_paths, moves.values())
        plan = self._plan("compare", head, pairs)
        plan = replace(
            plan,
            base=base,
            head=head_name,
            run_unchanged=self.options.scope == "all",
            removed_suites=tuple(path for path in base_paths if path not in surviving),
            removed_contracts=tuple((_contract_names(before) - _contract_names(head)).elements()),
            notices=(*plan.notices, *notices),
        )
        return self._own_part(plan)

    def load_head(self, paths: Sequence[str], problems: Sequence[Problem] = (), model: str | None = None) -> Project:
        """Raises `UsageError` with every problem in every suite."""
        overrides = Overrides(model or self.options.model, self.options.update_snapshots)
        if overrides.model:
            resolve_model(overrides.model, self.config.endpoints)  # A bad flag is no fault of each suite's.
        for settings in dotenvs_above(self.root, paths):
            self.redactor.add_variables(settings)
        project = load_project(paths, self._workspace(self.tree, self.config), self.config, overrides)
        if problems := [*problems, *(problem for found in project.problems.values() for problem in found)]:
            raise UsageError(*problems)
        return project

    def _load_config(self, tree: Tree) -> Config:
        config = load_config(tree, self.environ)
        for endpoint in config.endpoints.values():
            self.redactor.add_endpoint(endpoint)
        return config

    def _workspace(self, tree: Tree, config: Config) -> Workspace:
        pinned = self.options.require_pinned and tree is self.tree
        workspace = Workspace(
            tree,
            self.environ,
            self.options.timeout,
            endpoints=config.endpoints,
            require_pinned=pinned,
            program_slots=self._program_slots,
            redactor=self.redactor,
        )
        return self.enter_context(closing(workspace))

    def _load_base(self, tree: Tree, paths: Sequence[str], head: Project) -> tuple[Project, list[str]]:
        """A broken base must not stop the change that mends it, so its problems are only notices."""
        notices = []
        try:
            self.terms = self._load_config(tree)
        except UsageError as error:
            self.terms = Config(endpoints=built_in_endpoints(self.environ))
            notices.append(f"The base's configuration is invalid, so defaults stand in for it: {error.problems[0]}")
        workspace = self._workspace(tree, self.terms)
        project = load_project(paths, workspace, self.terms, Overrides(self.options.model), head)
        notices += [
            f"{path} is invalid on base, so its cases count as added: {problems[0].message}"
            for path, problems in project.problems.items()
            if path in self.tree.paths
        ]
        return project, notices

    def _require_suites(self, found: Sequence[str]) -> None:
        if empty := [path for path in self.selection if not any(is_under(suite, path) for suite in found)]:
            raise UsageError(*(self._nothing_at(path) for path in empty))
        if not found:
            raise UsageError(Problem("no suites were found", _SUITE_HINT))

    def _refuse_paths_left_behind(self, base: Tree, head_paths: Sequence[str], base_paths: Sequence[str]) -> None:
        """Deleting a path's last suite is allowed. One that moved away would be taken for deleted, and go untested."""
        for path in self.selection:
            if not any(is_under(suite, path) for suite in head_paths):
                gone = [suite for suite in base_paths if is_under(suite, path) and suite not in self.tree.paths]
                new = [
                    suite for suite in discover(self.tree, ()) if suite not in base.paths and suite not in head_paths
                ]
                for after, before in find_moves(base, gone, self.tree, new).items():
                    raise Invalid(f"`{path}` selects nothing, now that `{before}` is `{after}`", "name the new path")

    def _nothing_at(self, path: str) -> Problem:
        if not (self.root / path).exists():
            return Problem(f"there is no `{path}`", self._what_was_meant(path))
        if (self.root / path).is_file():
            return Problem(f"`{path}` is ignored by git", "a suite has to be a file that can be committed")
        return Problem(f"no suites were found in `{path}`", _SUITE_HINT)

    def _what_was_meant(self, path: str) -> str:
        name = Path(path).name
        if try_git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{path}^{{commit}}"):
            return f"to compare with that branch or commit, use `promptci compare --base {path}`"
        if near := get_close_matches(path, discover(self.tree, ()), 1):
            return f"did you mean `{os.path.relpath(self.root / near[0], self.options.folder)}`?"
        return "check the path" if "." in name else f"check the path, or choose tests by name with `-k {name}`"

    def _plan(self, mode: Mode, head: Project, pairs: list[Pair]) -> Plan:
        if self.options.keyword is not None:
            matches = case_matcher(self.options.keyword)
            pairs = [pair for pair in pairs if matches(pair.case)]
            if not pairs:
                hint = "it is matched against each case's suite path, name and model"
                raise UsageError(Problem(f"-k `{self.options.keyword}` selects no case", hint))
        suites = head.suites.values()
        retirements = review_models(head.cases, self.tree, self.options.require_pinned)
        return Plan(
            mode=mode,
            pairs=pairs,
            model=self.options.model,
            suites=tuple(head.suites),
            contracts=tuple(contract for suite in suites for contract in suite.contracts),
            notices=(*dict.fromkeys(notice for suite in suites for notice in suite.notices), *retirements),
        )

    def _own_part(self, plan: Plan) -> Plan:
        """Last of all, since a shard names the whole plan: its commits and scope too."""
        return take_shard(plan, *self.options.shard) if self.options.shard else plan


def _contract_names(project: Project) -> Counter[str]:
    return Counter(name for suite in project.suites.values() for name in suite.contract_names)


def _no_longer_a_suite(path: str) -> Problem:
    hint = "restore its prompt and its `tests`, or delete the file"
    return Problem("this file was a suite on base, and is no longer recognised as one", hint, Place(path, 1, 1))
