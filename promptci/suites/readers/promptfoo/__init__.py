"""promptfoo's configs, read in place. The rest of this folder is imported only when there is one."""

import re

from promptci.suites.description import Description
from promptci.suites.files import Files
from promptci.suites.problem_log import ProblemLog
from promptci.support.problems import Invalid
from promptci.support.tree import Tree

_USUAL_NAME = re.compile(r"(^|[/._-])promptfoo[._-]?config[^/]*$")
_SIGNS = [re.compile(rb"^%b:" % keys, re.M) for keys in (b"(providers|targets)", b"prompts", b"(tests|scenarios)")]


def owns(tree: Tree, path: str) -> bool:
    """By its name, or by its keys if its path at least mentions promptfoo. No other file is opened."""
    if "promptfoo" not in path or not path.endswith((".yaml", ".yml", ".json")) or ".github/" in path:
        return False
    return bool(_USUAL_NAME.search(path)) or has_its_keys(tree, path)


def has_its_keys(tree: Tree, path: str) -> bool:
    """For a file that the user names, whatever it is called."""
    try:
        content = tree.read(path).removeprefix(b"\xef\xbb\xbf")
    except Invalid:
        return False
    return all(sign.search(content) for sign in _SIGNS)


def read(path: str, files: Files, log: ProblemLog) -> Description:
    from promptci.suites.readers.promptfoo.config import describe

    return describe(path, files, log)
