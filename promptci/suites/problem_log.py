"""The problems and notices of one suite, collected so that the user sees them all at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from promptci.suites.origins import InvalidAt, Line, Origin
from promptci.suites.rendering import TooLong
from promptci.support.problems import Invalid, Problem, UsageError

_MOST_PROBLEMS = 50
_MOST_REPEATS = 1000


class ProblemLog:
    def __init__(self) -> None:
        self._problems: dict[object, Problem] = {}
        self.count = 0
        """How many problems were reported, repeats included."""
        self.notices: dict[str, None] = {}
        """In order, and each only once."""

    def notice(self, text: str) -> None:
        self.notices[text] = None

    def report(self, fault: Invalid, origin: Origin, test: str = "") -> None:
        """`origin` is that of the value at fault. `test` names the test, for a fault that its variables bring out."""
        if isinstance(fault, InvalidAt):
            origin, test = fault.origin, ""
        place = origin.under(*fault.at).place()
        message = f"{fault.message} in the test `{test}`" if test else fault.message
        # A fault that many rows of a file share is shown only for the first.
        self.add(Problem(message, fault.hint, place), (fault.message, origin.path if type(origin) is Line else place))
        if isinstance(fault, TooLong):  # Stop here: each further test could take as long to refuse.
            raise self.error()

    def add(self, problem: Problem, key: object = None) -> None:
        """Of problems with the same `key`, the first is kept. Raises `UsageError` once there are too many."""
        self._problems.setdefault(key or problem, problem)
        self.count += 1
        if len(self._problems) >= _MOST_PROBLEMS or self.count >= _MOST_REPEATS:
            raise self.error()

    def error(self) -> UsageError:
        return UsageError(*self._problems.values())

    @contextmanager
    def catching(self, origin: Origin) -> Iterator[None]:
        """Reports an `Invalid` that is raised inside, and carries on after the block."""
        try:
            yield
        except Invalid as fault:
            self.report(fault, origin)

    @contextmanager
    def raising_at_end(self) -> Iterator[None]:
        """Raises one `UsageError` with all that was reported inside, and with any error that ended the block early."""
        try:
            yield
        except UsageError as error:
            raise UsageError(*dict.fromkeys([*self._problems.values(), *error.problems])) from None
        if self._problems:
            raise self.error()
