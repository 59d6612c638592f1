"""Say which `watch` would have saved a run. None can be assumed: a program may well read the README."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator

from promptci.evaluation.pairing import Pair
from promptci.support.strings import first_few
from promptci.targets.program import ProgramTarget

_PROSE = re.compile(r".*\.(md|mdx|rst|adoc)|(.*/)?(README|LICEN[CS]E|CHANGELOG|NOTICE)(\.txt)?", re.IGNORECASE)
_MOST_NAMED = 3


def watch_advice(pairs: Iterable[Pair]) -> Iterator[str]:
    """For each suite with no `watch`, if nothing but prose changed."""
    unwatched = {
        pair.case.suite: (before.program.workspace, after.program.workspace)
        for pair in pairs
        if pair.base and pair.head and not pair.same_answers
        if isinstance(before := pair.base.target, ProgramTarget)
        and isinstance(after := pair.head.target, ProgramTarget)
        if after.program.home.watch is None
    }
    if not unwatched:
        return
    old, new = (workspace.every_file.ids for workspace in next(iter(unwatched.values())))
    changed = sorted({path for path, _ in old.items() ^ new.items()})
    if not all(map(_PROSE.fullmatch, changed)):
        return
    for suite in list(unwatched)[:_MOST_NAMED]:
        root = posixpath.relpath(".", posixpath.dirname(suite) or ".")
        left_out = [f"!{posixpath.normpath(f'{root}/{path}')}" for path in changed[:10]]
        yield (
            f"{suite} has no `watch`, so it runs though only {first_few(iter(changed), len(changed), _MOST_NAMED)} "
            f"changed. If its program does not read that, add `watch: {json.dumps([root, *left_out])}`."
        )
