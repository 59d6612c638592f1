"""Find each case's other side."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.case import Assertion, Case
from promptci.core.request import Model
from promptci.support.digest import digest

T = TypeVar("T")
Test = list[Case]
"""One test, on each of its models."""


class Pair(Struct, frozen=True):
    base: Case | None
    head: Case | None

    @property
    def case(self) -> Case:
        """The side that names the pair."""
        case = self.head or self.base
        assert case is not None
        return case

    @property
    def sides(self) -> tuple[Case, ...]:
        """Those that exist, the base first."""
        return tuple(case for case in (self.base, self.head) if case)

    @property
    def same_answers(self) -> bool:
        base, head = self.base, self.head
        if base is None or head is None:
            return False
        return base.target.digest == head.target.digest and _address(base) == _address(head)

    @property
    def unchanged(self) -> bool:
        if self.base is self.head:
            return True
        return self.same_answers and self.base is not None and _grading(self.base) == _grading(self.case)

    def edited_checks(self) -> list[Assertion]:
        """The head's checks that the base lacks, or grades with another file or judge."""
        return _only_in(self.case, self.base) if self.base else []

    def replaced_checks(self) -> list[Assertion]:
        """The base's checks that the head dropped, or grades with another file or judge."""
        return _only_in(self.base, self.case) if self.base else []


def _only_in(case: Case, other: Case) -> list[Assertion]:
    shared = {_grader(other, check) for check in other.assertions}
    return [check for check in case.assertions if _grader(case, check) not in shared]


def _address(case: Case) -> str | None:
    return case.model.endpoint.base_url if case.model else None


def _grading(case: Case) -> Hashable:
    return frozenset(_grader(case, check) for check in case.assertions), case.samples, case.min_pass


def _grader(case: Case, check: Assertion) -> Hashable:
    if not check.side_calls:
        return check.digest
    return check.digest, frozenset(_as_called(model) for model in set(map(case.model_for, check.side_calls)) if model)


def _as_called(model: Model) -> Hashable:
    """Without what the server never sees, such as how the id is spelt."""
    return model.name, replace(model.endpoint, name="", key_variable=None, price_list=None, token_margin=0)


def fingerprint(case: Case) -> str:
    """Changes when a case is edited. Unlike the comparison of a pair, it can be stored."""
    checks = sorted(check.digest for check in case.assertions)
    models = sorted(model.id for model in case.models())
    return digest(case.target.lasting_digest, checks, models, case.samples, case.min_pass)


def pair_cases(base: Iterable[Case], head: Iterable[Case], moves: Mapping[str, str]) -> list[Pair]:
    """Head's cases in order, then the removed ones. `moves` gives a moved suite's base path."""
    base_paths = {before: after for after, before in moves.items()}

    def suite(test: Test) -> str:
        return base_paths.get(test[0].suite, test[0].suite)

    def checks(test: Test) -> Hashable:
        return frozenset(check.identity for check in test[0].assertions)

    def content(test: Test) -> Hashable:
        return digest(test[0].vars), checks(test)

    def request(test: Test) -> str:
        return test[0].target.digest

    sides = _tests(base), _tests(head)

    @cache
    def columns(side: int) -> set[tuple[str, str]]:
        return {(suite(test), name) for test in sides[side] for name in test[0].vars}

    def kept_columns(test: Test) -> Hashable:
        """Without `id`, since rows may have been numbered again."""
        path = suite(test)
        names = [name for name in test[0].vars if (path, name) in columns(0) and (path, name) in columns(1)]
        kept = {name: test[0].vars[name] for name in sorted(names) if name != "id"}
        return (path, digest(kept), checks(test)) if kept else None

    def row_id(test: Test) -> Hashable:
        value = test[0].vars.get("id")
        return None if value is None or value == "" else (suite(test), str(value))

    tests = _match(
        *sides,
        lambda test: (suite(test), test[0].name),
        lambda test: (suite(test), content(test), request(test)),
        lambda test: (suite(test), content(test)),
        # A test that moved to another suite, as when one file is split in two.
        lambda test: (content(test), request(test)),
        lambda test: (content(test), test[0].name),
        # An unnamed row has a new name after any edit, such as a new column or a corrected label.
        lambda test: (suite(test), request(test), checks(test)),
        _where_unique(kept_columns, sides),
        lambda test: (suite(test), request(test)),
        _where_unique(row_id, sides),
    )
    return [pair for before, after in tests for pair in _pair_models(before or [], after or [])]


def _where_unique(key: Callable[[Test], Hashable], sides: Iterable[list[Test]]) -> Callable[[Test], Hashable]:
    """A value that two tests of one side share identifies neither."""

    @cache
    def shared() -> set[Hashable]:
        return {value for side in sides for value, count in Counter(map(key, side)).items() if count > 1}

    return lambda test: None if (value := key(test)) in shared() else value


def _tests(cases: Iterable[Case]) -> list[Test]:
    tests: dict[tuple[str, str], Test] = defaultdict(list)
    for case in cases:
        tests[case.suite, case.name].append(case)
    return list(tests.values())


def _pair_models(base: Test, head: Test) -> list[Pair]:
    keys: list[Callable[[Case], Hashable]] = [lambda case: case.model_id]
    base_ids, head_ids = {case.model_id for case in base}, {case.model_id for case in head}
    if len(base_ids - head_ids) == len(head_ids - base_ids) == 1:
        keys.append(lambda _: "the sole leftover")
    return [Pair(_judged_like(before, after), after) for before, after in _match(base, head, *keys)]


def _judged_like(base: Case | None, head: Case | None) -> Case | None:
    """When a model that judges itself is what changed, the head's judges both sides."""
    if base and head and base.judge is None and head.judge is None and base.model != head.model:
        return replace(base, judge=head.model)
    return base


def _match(base: list[T], head: list[T], *keys: Callable[[T], Hashable]) -> list[tuple[T | None, T | None]]:
    """Match by the first key, then what is left over by the next. A key of None matches nothing."""
    partners: dict[int, T] = {}
    spare = dict(enumerate(base))
    for key in keys:
        if not spare or len(partners) == len(head):
            break
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for position, item in spare.items():
            waiting[key(item)].append(position)
        waiting.pop(None, None)
        for position, item in enumerate(head):
            if position not in partners and (candidates := waiting.get(key(item))):
                partners[position] = spare.pop(candidates.popleft())
    matched: list[tuple[T | None, T | None]] = [(partners.get(position), item) for position, item in enumerate(head)]
    return matched + [(item, None) for item in spare.values()]
