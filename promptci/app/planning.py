"""From a repo to a plan: read the sides, pair their cases, and settle the budget and prices. No model is called."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from promptci.app.options import Options
from promptci.app.pinning import check_models
from promptci.app.repository import WORKING_TREE, Repo, merge_base, read_config
from promptci.app.selection import (
    both_sides,
    last_time_notice,
    left_out,
    refuse_paths_left_behind,
    require_listed,
    require_suites,
)
from promptci.app.untested import unread_changes
from promptci.app.watching import watch_advice
from promptci.core.amount import DEFAULT_BUDGET_TOKENS, Amount
from promptci.core.record import Mode, Revision
from promptci.evaluation.easing import easings
from promptci.evaluation.keyword import case_matcher
from promptci.evaluation.pairing import Pair, pair_cases
from promptci.evaluation.plan import Plan
from promptci.evaluation.shards import take_shard
from promptci.evaluation.verdict import Policy
from promptci.providers.endpoints import built_in_endpoints
from promptci.providers.prices import Prices
from promptci.suites.config import CONFIG_PATH, Config
from promptci.suites.discovery import discover, is_another_tools
from promptci.suites.moves import find_moves
from promptci.suites.project import Project, load_project
from promptci.suites.suite import Overrides
from promptci.support.problems import Invalid, Place, Problem, UsageError
from promptci.support.tree import Tree
from promptci.support.trees import CommitTree


def plan_head(repo: Repo, mode: Mode = "run") -> Plan:
    """The working tree alone."""
    require_listed(repo)
    paths = repo.suites_under(repo.selection)
    require_suites(repo, paths)
    head = repo.load_suites(paths)
    plan = _plan(repo, mode, head, [Pair(None, case) for case in head.cases], repo.config)
    return _own_shard(repo, replace(plan, notices=(*left_out(repo), *plan.notices)) if mode == "check" else plan)


def plan_against(repo: Repo, ref: str | None) -> Plan:
    """The working tree against the commit where it left `ref`, or the default branch."""
    return plan_compare(repo, merge_base(repo.root, ref), WORKING_TREE)


def plan_compare(repo: Repo, base: Revision, head_name: Revision, git_folder: Path | None = None) -> Plan:
    assert base.commit is not None
    tree = repo.cleanup.enter_context(closing(CommitTree(repo.root, base.commit, git_folder)))
    require_listed(repo)
    base_config, notices = _base_config(repo, tree)
    head_paths, base_paths, last_time = both_sides(repo, tree, base_config)
    if repo.selection:
        require_suites(repo, [*head_paths, *base_paths])
    refuse_paths_left_behind(repo, tree, head_paths, base_paths)
    lost = [path for path in base_paths if path not in head_paths and path in repo.tree.paths]
    unlisted = {path for path in lost if is_another_tools(repo.tree, path)}
    head = repo.load_suites(head_paths, [_no_longer_a_suite(path) for path in lost if path not in unlisted])

    new = [path for path in head_paths if path not in tree.paths]
    # A new suite may have moved here from outside the selection.
    anywhere = discover(tree, (), base_config.suites) if new and repo.selection else base_paths
    moves = find_moves(tree, [path for path in anywhere if path not in repo.tree.paths], repo.tree, new)
    base_paths += [path for path in moves.values() if path not in base_paths]
    workspace = repo.workspace(tree, base_config)
    before = load_project(base_paths, workspace, base_config, Overrides(repo.options.model), head)
    notices += [
        f"{path} is invalid on base, so its cases count as added: {problems[0].message}"
        for path, problems in before.problems.items()
        if path in head_paths
    ]
    notices += [last_time_notice(last_time)] if last_time else []
    untested = unread_changes(repo, tree, base_config, before, head)
    if not untested:
        require_suites(repo, [*head_paths, *base_paths])

    pairs = pair_cases(before.cases, head.cases, moves)
    surviving = {pair.base.suite for pair in pairs if pair.base and pair.head}.union(head_paths, moves.values())
    surviving |= unlisted.intersection(before.problems)  # It never ran, so nothing is lost.
    pairs = [pair for pair in pairs if not (pair.case.suite in last_time and pair.unchanged)] if last_time else pairs
    plan = _plan(repo, "compare", head, pairs, base_config)
    plan = replace(
        plan,
        base=base,
        head=head_name,
        run_unchanged=repo.options.scope == "all",
        removed_suites=tuple(path for path in base_paths if path not in surviving),
        untested_prompts=untested,
        removed_contracts=tuple((_contract_names(before) - _contract_names(head)).elements()),
        eased=tuple(
            text
            for path, suite in head.suites.items()
            if (old := before.suites.get(moves.get(path, path)))
            for text in easings(path, old.scoring, suite.scoring, pairs)
        ),
        notices=(*plan.notices, *notices, *watch_advice(plan.pairs)),
    )
    return _own_shard(repo, plan)


def plan_candidates(repo: Repo, candidates: Sequence[str]) -> Plan:
    """A comparison whose head differs from its base in nothing but the model. A case has a pair for each candidate."""
    # As in any comparison, only the head has to be pinned.
    unpinned = repo.with_options(require_pinned=False)
    plan = plan_head(unpinned, "candidate")
    upgraded = {
        (case.suite, case.name, candidate): case
        for candidate in candidates
        for case in unpinned.with_options(model=candidate).load_suites(plan.suites).cases
    }
    replaceable = [pair.case for pair in plan.pairs if pair.case.model]
    pairs = [
        pair
        for current in replaceable
        for candidate in candidates
        if current.model_id != candidate
        for pair in pair_cases([current], [upgraded[current.suite, current.name, candidate]], {})
    ]
    notices = [*plan.notices, *check_models((pair.case for pair in pairs), repo.tree, repo.options.require_pinned)]
    for candidate in candidates:
        if not (compared := sum(case.model_id != candidate for case in replaceable)):
            hint = "name another model; a `command` chooses its own, so edit the program and use `promptci compare`"
            raise Invalid(f"no case has a model that `{candidate}` could replace", hint)
        if left_out := len(plan.pairs) - compared:
            notices.append(f"Left out, as they run a command or use {candidate} already: {left_out:,} of the cases.")
    return replace(
        plan,
        pairs=pairs,
        notices=tuple(dict.fromkeys(notices)),
        base=Revision(", ".join(sorted({pair.base.model_id for pair in pairs if pair.base}))),
        head=Revision(", ".join(candidates)),
    )


def empty_plan(repo: Repo, agreed: Config) -> Plan:
    """A budget, prices and a policy, with no case yet.

    `agreed` is the base's configuration in a comparison, so that a change cannot raise its own budget or cut a price.
    """
    options = repo.options
    return Plan(
        mode="run",
        pairs=(),
        budget=_budget(options, agreed, repo.config),
        prices=Prices(agreed.prices, fallbacks=repo.config.prices),
        policy=Policy(options.max_cost_increase, options.any_failure_blocks),
        model=options.model,
    )


def _budget(options: Options, agreed: Config, head: Config) -> Amount:
    """A change can lower the budget in `promptci.yaml` at once, but raises it only once it is merged."""
    tokens, usd = options.budget_tokens, options.budget_usd
    if tokens is None:
        tokens = DEFAULT_BUDGET_TOKENS if agreed.budget_tokens is None else agreed.budget_tokens
        tokens = tokens if head.budget_tokens is None else min(tokens, head.budget_tokens)
    if usd is None:
        usd = min((dollars for dollars in (agreed.budget_usd, head.budget_usd) if dollars is not None), default=None)
    return Amount(tokens, usd)


def _plan(repo: Repo, mode: Mode, head: Project, pairs: list[Pair], agreed: Config) -> Plan:
    if (keyword := repo.options.keyword) is not None:
        matches = case_matcher(keyword)
        pairs = [pair for pair in pairs if matches(pair.case)]
        if not pairs:
            hint = "it is matched against each case's suite path, name and model"
            raise Invalid(f"-k `{keyword}` selects no case", hint)
    suites = head.suites.values()
    retirements = check_models(head.cases, repo.tree, repo.options.require_pinned)
    return replace(
        empty_plan(repo, agreed),
        mode=mode,
        pairs=pairs,
        suites=tuple(head.suites),
        scoring={path: suite.scoring for path, suite in head.suites.items()},
        contracts=tuple(contract for suite in suites for contract in suite.contracts),
        notices=(*dict.fromkeys(notice for suite in suites for notice in suite.notices), *retirements),
    )


def _base_config(repo: Repo, tree: Tree) -> tuple[Config, list[str]]:
    """A broken base must not stop the change that mends it, so its problems are only notices."""
    try:
        config = read_config(tree, repo.environ, repo.redactor)
    except UsageError as error:
        notice = f"The base's configuration is invalid, so defaults stand in for it: {error.problems[0]}"
        return Config(endpoints=built_in_endpoints(repo.environ)), [notice]
    # A skill names no model. If its base had none, the change that sets promptci up would answer for every old failure.
    return config if CONFIG_PATH in tree.paths else structs.replace(config, model=repo.config.model), []


def _own_shard(repo: Repo, plan: Plan) -> Plan:
    """Comes last, because a shard carries a digest of the finished plan, with its commits and scope."""
    return take_shard(plan, *repo.options.shard) if repo.options.shard else plan


def _contract_names(project: Project) -> Counter[str]:
    return Counter(name for suite in project.suites.values() for name in suite.contract_names)


def _no_longer_a_suite(path: str) -> Problem:
    hint = "restore its prompt and its `tests`, or delete the file"
    return Problem("this file was a suite on base, and is no longer recognised as one", hint, Place(path, 1, 1))
