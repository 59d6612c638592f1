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
    """Code opens its own files, so it is taken to read one if most of the edit shows in what the code then sent."""
    if not results.untested_prompts or results.shard:
        return results
    by_code = [each for each in results.prompt_changes if each.role.startswith("request ") or each.path.endswith(".py")]
    sent = _edited_words(by_code)
    edits = {change: _edited_words([change]) for change in results.untested_prompts}
    untested = tuple(change for change, words in edits.items() if 2 * len(words & sent) <= len(words))
    objections = () if results.suites else (Objection("incomplete", "There is no suite, so nothing was tested."),)
    return replace(results, untested_prompts=untested, objections=(*results.objections, *objections))


def _edited_words(changes: Sequence[PromptChange]) -> set[tuple[bool, str]]:
    """Each word that was added or taken out, and which of those."""
    words = set()
    for change in changes:
        old, new = (Counter(re.findall(r"\w+", text)) for text in (change.before, change.after))
        words |= {(True, word) for word in new - old} | {(False, word) for word in old - new}
    return words
