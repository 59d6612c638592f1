"""Which files are suites."""

import re
from collections.abc import Sequence

from promptci.suites.config import CONFIG_PATH
from promptci.support.problems import Invalid
from promptci.support.tree import Tree

_ALWAYS = (".promptci.yaml", ".promptci.yml")
# Found by pattern, so that a suite that does not parse is still found, and other YAML is never parsed.
_PROMPT_KEY = re.compile(rb"\n[\"']?(prompt(_file|_function)?|messages|command)[\"']?[ \t]*:")
_TESTS_KEY = re.compile(rb"\n[\"']?tests(_file)?[\"']?[ \t]*:")
_NUL_AND_ORDER_MARKS = b"\0\xef\xbb\xbf\xff\xfe"


def is_under(path: str, selected: str) -> bool:
    return selected in (".", path) or path.startswith(selected + "/")


def discover(tree: Tree, selection: Sequence[str]) -> list[str]:
    """The suites at or below the selected repo paths, or in the whole tree if none is selected."""
    named = {path for path in selection if path in tree.paths}
    folders = tuple("" if path == "." else f"{path}/" for path in selection or ["."] if path not in named)
    candidates = [path for path in tree.paths if path.endswith((".yaml", ".yml")) and path.startswith(folders)]
    return sorted(named.union(path for path in candidates if path != CONFIG_PATH and _looks_like_suite(tree, path)))


def _looks_like_suite(tree: Tree, path: str) -> bool:
    if path.endswith(_ALWAYS):
        return True
    try:
        content = tree.read(path)
    except Invalid:
        return False
    # A suite saved as UTF-16 has to be found, so that it is refused and not passed over.
    content = b"\n" + content.translate(None, _NUL_AND_ORDER_MARKS).replace(b"\r", b"\n")
    return bool(_TESTS_KEY.search(content) and _PROMPT_KEY.search(content))
