"""Changed prompt files that no suite reads. Nothing can be said of them, so a reviewer is shown their diff."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from promptci.app.repository import Repo
from promptci.core.record import Objection, PromptChange, Results
from promptci.suites.config import Config
from promptci.suites.discovery import matching
from promptci.suites.project import Project, load_project
from promptci.suites.suite import Overrides
from promptci.support.problems import Invalid
from promptci.support.strings import encodable
from promptci.support.tree import Tree, decode_as_saved
from promptci.targets.dialogue import file_asked_for

_ABSENT = ""


def unread_changes(
    repo: Repo, base: Tree, base_config: Config, before: Project, head: Project
) -> tuple[PromptChange, ...]:
    """The globs of both sides count, so that a change cannot hide itself."""
    globs = {*repo.config.prompts, *base_config.prompts}
    paths = {path for tree in (base, repo.tree) for glob in globs for path in matching(tree, glob)}
    # A file that only the base's suites read has lost its tests, unless it went with them.
    paths -= head.files_read | {path for path in before.files_read if path not in repo.tree.paths}
    texts = {path: (_text(base, path), _text(repo.tree, path)) for path in sorted(paths)}
    deleted = {old for old, new in texts.values() if new == _ABSENT}
    moved = {new for old, new in texts.values() if old == _ABSENT and new in deleted} | {_ABSENT}
    changed = {path: (old, new) for path, (old, new) in texts.items() if old != new and not {old, new} <= moved}
    if changed and repo.selection:  # Another job may run the suite that reads it.
        others = [path for path in repo.suites_under() if path not in head.suites]
        workspace = repo.workspace(repo.tree, repo.config)
        for path in load_project(others, workspace, repo.config, Overrides(repo.options.model)).files_read:
            changed.pop(path, None)
    return tuple(
        PromptChange(role="prompt", path=encodable(path), line=1, before=old, after=new, cases=0)
        for path, (old, new) in changed.items()
    )


def _text(tree: Tree, path: str) -> str:
    """A file that is not text is no prompt."""
    try:
        return decode_as_saved(path, tree.read(path))[0].rstrip("\n") if path in tree.paths else _ABSENT
    except Invalid:
        return _ABSENT


def with_untested_settled(results: Results) -> Results:
    """Whether code or a model read a file is known only from the answers, so shards wait until they are merged."""
    if results.shard:
        return results
    unopened = [] if results.planned_only else _never_opened(results)
    if not (results.untested_prompts or unopened):
        return results
    objections = () if results.suites else (Objection("incomplete", "There is no suite, so nothing was tested."),)
    return replace(
        results,
        untested_prompts=(*_not_sent_by_code(results), *unopened),
        prompt_changes=tuple(change for change in results.prompt_changes if change not in unopened),
        objections=(*results.objections, *objections),
    )


def _never_opened(results: Results) -> list[PromptChange]:
    """The changed files that a tool offered, and that no answer asked for."""
    if not (offered := [change for change in results.prompt_changes if change.role.startswith("file ")]):
        return []
    sides = (side for case in results.cases for side in (case.base, case.head) if side)
    calls = (call for side in sides for answer in side.answers for call in answer.sample.exchanges or ())
    asked = {file_asked_for(tool_call) for call in calls for tool_call in call.tool_calls}
    return [change for change in offered if change.role.removeprefix("file ") not in asked]


def _not_sent_by_code(results: Results) -> list[PromptChange]:
    """Code opens its own files, so it is taken to read one if most of the edit shows in what the code then sent."""
    by_code = [each for each in results.prompt_changes if each.role.startswith("request ") or each.path.endswith(".py")]
    sent = _edited_words(by_code)
    edits = {change: _edited_words([change]) for change in results.untested_prompts}
    return [change for change, words in edits.items() if 2 * len(words & sent) <= len(words)]


def _edited_words(changes: Sequence[PromptChange]) -> set[tuple[bool, str]]:
    """Each word that was added or taken out, and which of those."""
    words = set()
    for change in changes:
        old, new = (Counter(re.findall(r"\w+", text)) for text in (change.before, change.after))
        words |= {(True, word) for word in new - old} | {(False, word) for word in old - new}
    return words
