"""All the suites of one side of a comparison: the base or the head."""

from collections.abc import Iterable

from msgspec import Struct

from promptci.core.case import Case
from promptci.suites.config import Config
from promptci.suites.suite import Overrides, Suite, read_suite
from promptci.support.collector import collector_paused
from promptci.support.problems import Problem, UsageError
from promptci.workspace.workspace import Workspace


class Project(Struct, frozen=True):
    suites: dict[str, Suite]
    problems: dict[str, tuple[Problem, ...]]
    """The suites that could not be read. On head that stops the run. On base, it leaves nothing to compare."""
    settings: tuple[Config, Overrides] | None = None
    """What the suites were read with."""

    @property
    def cases(self) -> list[Case]:
        return [case for suite in self.suites.values() for case in suite.cases]

    @property
    def files_read(self) -> set[str]:
        return {path for suite in self.suites.values() for path in suite.files_read}


def load_project(
    paths: Iterable[str], workspace: Workspace, config: Config, overrides: Overrides, other: Project | None = None
) -> Project:
    """A suite whose files are the same as on the `other` side is taken from there, and not read again."""
    project = Project({}, {}, (config, overrides))
    known = other.suites if other and other.settings == project.settings else {}
    with collector_paused():
        for path in paths:
            try:
                earlier = known.get(path)
                same = earlier if earlier and earlier.inputs and earlier.inputs.same_in(workspace.tree) else None
                project.suites[path] = same or read_suite(path, workspace, config, overrides)
            except UsageError as error:
                project.problems[path] = error.problems
    return project
