"""One reader for each file format. A new format is a module in this folder, and an entry in `READERS`."""

from typing import Protocol

from promptci.suites.description import Description
from promptci.suites.files import Files
from promptci.suites.problem_log import ProblemLog
from promptci.suites.readers import native, promptfoo, skill
from promptci.support.tree import Tree


class Reader(Protocol):
    def owns(self, tree: Tree, path: str) -> bool:
        """Whether the file is a suite in this format. It is asked of every file in the repo, so it must be quick."""

    def read(self, path: str, files: Files, log: ProblemLog) -> Description:
        """Reports to `log` the faults that it can read past, and raises `UsageError` for one that it cannot.

        Every file must be opened through `files`, or an edit to it would not count as a change to the suite.
        """


READERS: list[Reader] = [promptfoo, skill, native]
"""The first that owns a file reads it. The last also gets any file that the user names and no reader owns."""


def reader_for(tree: Tree, path: str) -> Reader:
    owner = next((reader for reader in READERS[:-1] if reader.owns(tree, path)), None)
    return owner or (promptfoo if promptfoo.has_its_keys(tree, path) else READERS[-1])
