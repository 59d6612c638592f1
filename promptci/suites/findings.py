"""The problems and notices of one suite, gathered so that they are reported together."""

from collections.abc import Iterator
from contextlib import contextmanager

from promptci.suites.rendering import TooLong
from promptci.suites.rows import Row
from promptci.support.problems import Invalid, KeyPath, Place, Problem, UsageError
from promptci.support.yaml_reader import Document

_MOST_PROBLEMS = 50
_MOST_REPEATS = 1000


class Findings:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._problems: dict[object, Problem] = {}
        self.count = 0
        """Repeats included."""
        self.notices: dict[str, None] = {}

    def notice(self, text: str) -> None:
        self.notices[text] = None

    def in_suite(self, fault: Invalid, at: KeyPath = ()) -> None:
        self.add(self._document.problem(fault, at))

    def in_test(self, fault: Invalid, row: Row, name: str = "", at: KeyPath | None = None) -> None:
        """`at` leads to the suite's own value that failed for this test, if that is the better place."""
        message = f"{fault.message} in the test `{name}`" if name else fault.message
        if at is not None:
            place = self._document.locate((*at, *fault.at))
        else:
            place = Place(row.path, row.line, 1) if row.at is None else self._document.locate((*row.at, *fault.at))
        # A fault that many rows share is shown for the first.
        self.add(Problem(message, fault.hint, place), key=(fault.message, row.path if row.at is None else place))
        if isinstance(fault, TooLong):  # Each further test could take as long to refuse.
            raise self.error()

    def add(self, problem: Problem, key: object = None) -> None:
        self._problems.setdefault(key or problem, problem)
        self.count += 1
        if len(self._problems) >= _MOST_PROBLEMS or self.count >= _MOST_REPEATS:
            raise self.error()

    def error(self) -> UsageError:
        return UsageError(*self._problems.values())

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Raises `UsageError` at the end if anything was found. A fault that stops the reading joins the others."""
        try:
            yield
        except Invalid as fault:
            self.in_suite(fault)
        except UsageError as error:
            raise UsageError(*dict.fromkeys([*self._problems.values(), *error.problems])) from None
        if self._problems:
            raise self.error()
